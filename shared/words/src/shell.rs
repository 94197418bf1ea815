//! Commands for a person to paste.

/// One word of a POSIX shell, whatever the text holds.
pub fn shell_quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
