// Keeps the editor's line numbers in step with its text, and puts the caret at a mistake.

const text = document.querySelector(".policy-editor textarea");
const gutter = document.querySelector(".policy-editor pre");
const lines = () => text.value.split("\n");
let numbered = text.defaultValue.split("\n").length;

// Once lines have moved, the marks of mistakes would point at others, so they go.
function renumber() {
  const count = lines().length;
  if (count === numbered) return;
  numbered = count;
  gutter.textContent = Array.from({ length: count }, (_, index) => index + 1).join("\n");
  text.rows = Math.max(text.rows, count + 1);
  text.scrollTop = 0;
}
text.addEventListener("input", renumber);
window.addEventListener("pageshow", renumber);

for (const link of document.querySelectorAll("a[data-line]")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    const before = lines().slice(0, link.dataset.line - 1);
    const caret = before.reduce((length, line) => length + line.length + 1, link.dataset.column - 1);
    text.setSelectionRange(caret, caret);
    text.focus();
    gutter.querySelector(link.hash)?.scrollIntoView({ block: "center" });
  });
}
