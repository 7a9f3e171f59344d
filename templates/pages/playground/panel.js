// The panel of the chosen token. It calls the server itself, so that a slow answer holds up no later choice.
// Gradio passes the `element`, the choice as `props.value`, `watch`, and the `server`'s functions.
const [panel, story, neighbours] = [".panel", "#story", "#neighbours"].map((part) => element.querySelector(part));
const hint = (text) => Object.assign(document.createElement("p"), { className: "soft", textContent: text });
const chosenChip = () => document.querySelector(".chip[aria-current]");

async function fill(part, ask, waiting, options = {}) {
  const choice = props.value;
  part.replaceChildren(hint(waiting));
  const html = await ask({ ...choice, ...options }).catch(() => null);
  if (props.value.time !== choice.time) return; // another token was chosen meanwhile
  if (html) part.innerHTML = html;
  else part.replaceChildren(hint("The server gave no answer. Is hf-ext play still running?"));
}

function close() {
  if (panel.contains(document.activeElement)) chosenChip()?.focus();
  panel.hidden = true;
}

watch("value", () => {
  panel.hidden = false;
  panel.scrollTop = 0;
  chosenChip()?.scrollIntoView({ block: "nearest" });
  fill(story, server.story, "Looking up the token…");
  fill(neighbours, server.neighbours, "Reading the embedding matrix…");
});
element.addEventListener("click", ({ target }) => {
  if (target.closest(".close")) close();
  if (target.closest(".download")) fill(neighbours, server.neighbours, "Downloading the weights…", { download: true });
});
addEventListener("keydown", ({ key }) => key === "Escape" && close());
