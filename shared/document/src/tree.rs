//! YAML, and so JSON, as a tree that knows its positions. Scalars stay text: only the walker knows what `007` or `no` is.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use granit_parser::{Event, Marker, Parser, ScalarStyle, Tag};
use weir_rules::Invalid;

use crate::encoding::MAX_BYTES;
use crate::mistake::{Mistake, Position};

const MAX_DEPTH: usize = 32;
const MAX_NODES: usize = 1_000_000;

/// Cheap to clone, so an alias shares what it names.
#[derive(Clone)]
pub(crate) struct Node {
    pub position: Position,
    pub value: Value,
}

#[derive(Clone)]
pub(crate) enum Value {
    /// Only `plain` text, with no quotes or string tag, can mean null or a merge.
    Scalar {
        text: Rc<str>,
        plain: bool,
    },
    List(Rc<[Node]>),
    /// Keys and values in turn.
    Map(Rc<[Node]>),
}

impl Node {
    pub fn is_null(&self) -> bool {
        matches!(self.plain(), Some("" | "~" | "null" | "Null" | "NULL"))
    }

    pub fn is_merge_key(&self) -> bool {
        self.plain() == Some("<<")
    }

    pub fn plain(&self) -> Option<&str> {
        match &self.value {
            Value::Scalar { text, plain: true } => Some(text),
            _ => None,
        }
    }
}

/// What a node amounts to once its aliases are expanded.
#[derive(Clone, Copy, Default)]
struct Size {
    nodes: usize,
    bytes: usize,
    depth: usize,
}

impl Size {
    fn include(&mut self, child: Self) {
        self.nodes += child.nodes;
        self.bytes += child.bytes;
        self.depth = self.depth.max(child.depth + 1);
    }
}

/// A list or map whose end is still to come.
struct Open {
    position: Position,
    anchor: usize,
    children: Vec<Node>,
    size: Size,
}

#[derive(Default)]
struct Builder {
    open: Vec<Open>,
    anchors: HashMap<usize, (Node, Size)>,
    /// Every scalar so far. Most keys and values are repeats, which share their text.
    texts: HashSet<Rc<str>>,
    total: Size,
    root: Option<Node>,
}

pub(crate) fn parse(text: &str) -> Result<Node, Mistake> {
    let mut builder = Builder::default();
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|error| {
            let position = position_of(error.marker());
            // The parser looks ahead, so it can meet its own, deeper limit first.
            if error.info().contains("recursion limit") {
                return too_deep(position);
            }
            let hint = if text.contains('\u{a0}') {
                " (the file has no-break spaces: replace them with plain ones)"
            } else {
                ""
            };
            position.mistake(format_args!(
                "this is not YAML or JSON: {}{hint}",
                printable(&error.info())
            ))
        })?;
        builder.add(event, position_of(&span.start))?;
    }
    let root = builder.root.filter(|root| !root.is_null());
    root.ok_or_else(|| {
        Position::START.mistake("the file is empty: write {} if it is meant to say nothing")
    })
}

fn too_deep(position: Position) -> Mistake {
    position.mistake(format_args!("this is nested more than {MAX_DEPTH} deep"))
}

fn position_of(marker: &Marker) -> Position {
    Position {
        line: marker.line(),
        column: marker.col() + 1,
    }
}

/// The parser's messages can quote the file.
fn printable(message: &str) -> String {
    message
        .chars()
        .take(200)
        .map(|c| {
            if c.is_control() {
                c.escape_debug().to_string()
            } else {
                c.into()
            }
        })
        .collect()
}

impl Builder {
    fn add(&mut self, event: Event, position: Position) -> Result<(), Mistake> {
        let is_string = tagged_as_string(event.tag(), position)?;
        match event {
            Event::DocumentStart { .. } if self.root.is_some() => {
                return Err(
                    position.mistake("a second YAML document starts here: a file holds only one")
                );
            }
            Event::Scalar {
                value,
                style,
                anchor_id,
                ..
            } => {
                let size = Size {
                    nodes: 1,
                    bytes: value.len(),
                    depth: 0,
                };
                self.count(size, position)?;
                let value = Value::Scalar {
                    text: self.shared(&value),
                    plain: matches!(style, ScalarStyle::Plain { .. }) && !is_string,
                };
                self.attach(Node { position, value }, size, anchor_id);
            }
            Event::Alias { anchor_id, .. } => {
                let named = self.anchors.get(&anchor_id).cloned();
                let (node, size) = named.ok_or_else(|| {
                    position.mistake("this alias is inside the value that it names")
                })?;
                self.count(size, position)?;
                self.attach(node, size, 0);
            }
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                let size = Size {
                    nodes: 1,
                    bytes: 0,
                    depth: 1,
                };
                self.count(size, position)?;
                self.open.push(Open {
                    position,
                    anchor: anchor_id,
                    children: vec![],
                    size,
                });
            }
            Event::SequenceEnd { .. } => self.close(Value::List),
            Event::MappingEnd { .. } => self.close(Value::Map),
            _ => {}
        }
        Ok(())
    }

    fn shared(&mut self, text: &str) -> Rc<str> {
        let shared = self.texts.get(text).cloned().unwrap_or_else(|| text.into());
        self.texts.insert(shared.clone());
        shared
    }

    fn count(&mut self, size: Size, position: Position) -> Result<(), Mistake> {
        self.total.include(size);
        if self.open.len() + size.depth > MAX_DEPTH {
            Err(too_deep(position))
        } else if self.total.nodes > MAX_NODES {
            Err(position.mistake(format_args!(
                "the file has more than {MAX_NODES} keys and values, aliases expanded"
            )))
        } else if self.total.bytes > MAX_BYTES {
            Err(position.mistake("the file has more than 4 MiB of text, aliases expanded"))
        } else {
            Ok(())
        }
    }

    fn close(&mut self, kind: fn(Rc<[Node]>) -> Value) {
        if let Some(Open {
            position,
            anchor,
            children,
            size,
        }) = self.open.pop()
        {
            self.attach(
                Node {
                    position,
                    value: kind(children.into()),
                },
                size,
                anchor,
            );
        }
    }

    /// An `anchor` of 0 is none.
    fn attach(&mut self, node: Node, size: Size, anchor: usize) {
        if anchor != 0 {
            self.anchors.insert(anchor, (node.clone(), size));
        }
        match self.open.last_mut() {
            Some(parent) => {
                parent.size.include(size);
                parent.children.push(node);
            }
            None => self.root = Some(node),
        }
    }
}

/// Refuses tags such as `!Ref` or `!!binary`: to ignore one would misread its value.
fn tagged_as_string(tag: Option<&Tag>, position: Position) -> Result<bool, Mistake> {
    let Some(tag) = tag else {
        return Ok(false);
    };
    match tag.core_suffix() {
        Some("str") => Ok(true),
        Some("int" | "float" | "bool" | "null" | "map" | "seq") => Ok(false),
        _ => Err(position.mistake(Invalid::value(
            &tag.original(),
            "is a YAML tag that Weir does not know",
        ))),
    }
}
