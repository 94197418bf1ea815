//! The manual is every Markdown file. Each of its blocks is run here, or is listed in `elsewhere`.

mod commands;
mod elsewhere;
mod files;
mod page;
mod prose;
