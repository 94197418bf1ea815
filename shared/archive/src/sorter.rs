//! Sorts more lines than fit in memory: sorted runs wait in a temporary file, and are merged.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Lines, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Arc;

use crate::temporary::nameless_file;

pub(crate) struct Sorter {
    run_bytes: usize,
    held: Vec<String>,
    held_bytes: usize,
    file: BufWriter<File>,
    runs: Vec<Range<u64>>,
}

pub(crate) struct Sorted {
    runs: Vec<Lines<BufReader<Run>>>,
    /// The next line of each run that has one.
    next: BinaryHeap<Reverse<(String, usize)>>,
}

/// What is left of one run. They share a file, so that no limit on open files matters.
struct Run {
    file: Arc<File>,
    left: Range<u64>,
}

impl Sorter {
    /// It holds about `run_bytes` in memory, and later 8 KB for each time that it had that much.
    pub fn new(run_bytes: usize) -> io::Result<Self> {
        Ok(Self {
            run_bytes,
            held: vec![],
            held_bytes: 0,
            file: BufWriter::new(nameless_file()?),
            runs: vec![],
        })
    }

    /// The line must have no line break.
    pub fn add(&mut self, line: String) -> io::Result<()> {
        self.held_bytes += line.capacity();
        self.held.push(line);
        if self.held_bytes >= self.run_bytes {
            self.spill()?;
        }
        Ok(())
    }

    fn spill(&mut self) -> io::Result<()> {
        self.held.sort_unstable();
        let start = self.file.stream_position()?;
        for line in self.held.drain(..) {
            writeln!(self.file, "{line}")?;
        }
        self.runs.push(start..self.file.stream_position()?);
        self.held_bytes = 0;
        Ok(())
    }

    pub fn sorted(mut self) -> io::Result<Sorted> {
        self.spill()?;
        let file = Arc::new(self.file.into_inner()?);
        let runs = self.runs.into_iter().map(|left| Run {
            file: file.clone(),
            left,
        });
        let mut sorted = Sorted {
            runs: runs.map(|run| BufReader::new(run).lines()).collect(),
            next: BinaryHeap::new(),
        };
        for run in 0..sorted.runs.len() {
            sorted.advance(run)?;
        }
        Ok(sorted)
    }
}

impl Sorted {
    fn advance(&mut self, run: usize) -> io::Result<()> {
        if let Some(line) = self.runs[run].next().transpose()? {
            self.next.push(Reverse((line, run)));
        }
        Ok(())
    }

    /// The next line, if `is_wanted`.
    pub fn next_if(&mut self, is_wanted: impl Fn(&str) -> bool) -> io::Result<Option<String>> {
        let is_next = self
            .next
            .peek()
            .is_some_and(|Reverse((line, _))| is_wanted(line));
        let Some(Reverse((line, run))) = is_next.then(|| self.next.pop()).flatten() else {
            return Ok(None);
        };
        self.advance(run)?;
        Ok(Some(line))
    }
}

impl Read for Run {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = &*self.file;
        file.seek(SeekFrom::Start(self.left.start))?;
        let length = file.take(self.left.end - self.left.start).read(buffer)?;
        self.left.start += length as u64;
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use super::Sorter;

    #[test]
    fn many_runs_merge_into_one_order() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut lines = Vec::from_iter((0..9000).map(|_| format!("{0}é{0}", random.u16(..))));
        let mut sorter = Sorter::new(20_000).unwrap();
        for line in &lines {
            sorter.add(line.clone()).unwrap();
        }
        assert!(sorter.runs.len() > 3);
        let mut sorted = sorter.sorted().unwrap();
        lines.sort();
        assert!(std::iter::from_fn(|| sorted.next_if(|_| true).unwrap()).eq(lines));
    }
}
