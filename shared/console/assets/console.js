// What every page gains from script. All of it works without.

// A list offers only what matches the text in its field, so the text steps aside while the field has the focus.
for (const field of document.querySelectorAll("form.context input[list]")) {
  field.placeholder = field.defaultValue;
  field.addEventListener("pointerdown", () => {
    if (field.value === field.defaultValue) field.value = "";
  });
  const restore = () => {
    field.value ||= field.defaultValue;
  };
  field.addEventListener("blur", restore);
  field.form.addEventListener("submit", restore);
}
