//! `include_dir!` notices a changed file by itself, but not a new one.

fn main() {
    println!("cargo::rerun-if-changed=assets");
}
