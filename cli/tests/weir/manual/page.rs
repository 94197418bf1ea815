//! Finds the manual's pages, and cuts them into what can be run.

use std::{fs, path::Path};

pub const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

pub struct Page {
    /// From the top of the repository.
    pub path: String,
    /// All that is outside its blocks.
    pub prose: String,
    pub pieces: Vec<Piece>,
}

/// One command of an `sh` block, or a whole block of another language.
#[derive(Debug)]
pub struct Piece {
    pub language: String,
    pub text: String,
    /// The `json` block that follows a command.
    pub reply: Option<String>,
}

impl Page {
    pub fn all() -> Vec<Self> {
        let mut paths = Vec::new();
        find_markdown("", &mut paths);
        paths.iter().map(|path| Self::open(path)).collect()
    }

    pub fn open(path: &str) -> Self {
        Self::parse(
            path,
            &fs::read_to_string(Path::new(ROOT).join(path)).expect(path),
        )
    }

    pub fn parse(path: &str, text: &str) -> Self {
        let mut page = Self {
            path: path.into(),
            prose: String::new(),
            pieces: Vec::new(),
        };
        let mut lines = text.lines();
        while let Some(line) = lines.next() {
            let Some(language) = line.trim_start().strip_prefix("```") else {
                page.prose.extend([line, "\n"]);
                continue;
            };
            let indent = &line[..line.len() - line.trim_start().len()];
            let block = lines.by_ref().take_while(|line| line.trim() != "```");
            let block = block.flat_map(|line| [line.strip_prefix(indent).unwrap_or(line), "\n"]);
            page.add(language, block.collect());
        }
        page
    }

    pub fn blocks(&self, language: &str) -> Vec<&str> {
        let pieces = self.pieces.iter();
        pieces
            .filter(|piece| piece.language == language)
            .map(|piece| piece.text.as_str())
            .collect()
    }

    fn add(&mut self, language: &str, block: String) {
        match (language, self.pieces.last_mut()) {
            ("sh", _) => {
                let joined = block.replace("\\\n", "");
                let commands = joined
                    .lines()
                    .filter(|line| !line.is_empty() && !line.starts_with('#'));
                self.pieces
                    .extend(commands.map(|line| Piece::new("sh", line)));
            }
            ("json", Some(last)) if last.text.starts_with("curl ") && last.reply.is_none() => {
                last.reply = Some(block);
            }
            _ => self.pieces.push(Piece::new(language, &block)),
        }
    }
}

impl Piece {
    pub fn new(language: &str, text: &str) -> Self {
        Self {
            language: language.into(),
            text: text.into(),
            reply: None,
        }
    }
}

/// What stands between backticks.
pub fn spans(prose: &str) -> impl Iterator<Item = &str> {
    prose.split('`').skip(1).step_by(2)
}

fn find_markdown(folder: &str, found: &mut Vec<String>) {
    for entry in Path::new(ROOT).join(folder).read_dir().unwrap() {
        let entry = entry.unwrap();
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with('.') || ["target", "node_modules"].contains(&name.as_str()) {
            continue;
        }
        if entry.file_type().unwrap().is_dir() {
            find_markdown(&format!("{folder}{name}/"), found);
        } else if name.ends_with(".md") {
            found.push(format!("{folder}{name}"));
        }
    }
}
