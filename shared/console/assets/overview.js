// Follows the Overview's "Read on" link, a step at a time, and shows each step's figures.

// A tab that was left open should not read a huge range without end.
const MAX_STEPS = 200;

/** @returns {HTMLAnchorElement | null} */
function readOnLink() {
  return document.querySelector("a#read-on");
}

/** Parts that have not changed are left alone, and so keep the focus. @param {Document} step */
function show(step) {
  for (const part of step.querySelectorAll("[data-live]")) {
    const shown = document.getElementById(part.id);
    if (!shown || shown.innerHTML === part.innerHTML) continue;
    const wasOpen = shown.querySelector("details[open]") !== null;
    shown.replaceChildren(...part.childNodes);
    shown.querySelector("details")?.toggleAttribute("open", wasOpen);
  }
}

/** @param {HTMLAnchorElement} link */
async function takeStep(link) {
  link.hidden = true;
  const reply = await fetch(`${link.href}&part=usage`);
  const step = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (!reply.ok || !step.querySelector("[data-live]")) throw new Error(`status ${reply.status}`);
  show(step);
}

async function readOn() {
  for (let steps = 0; steps < MAX_STEPS; steps++) {
    const link = readOnLink();
    if (!link || document.getElementById("usage-failure")) return;
    try {
      await takeStep(link);
    } catch {
      link.hidden = false;
      link.before("The console did not answer. Check that it is still running. ");
      return;
    }
  }
}

void readOn();
