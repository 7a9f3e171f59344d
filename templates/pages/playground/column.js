// Choosing a token in one column, by pointer or keyboard. Gradio passes the `element` and `trigger`.
const chips = () => [...element.querySelectorAll(".chip")];

// The tokens are one Tab stop: only the one that was visited last is in the tab order.
function visit(chip) {
  for (const other of element.querySelectorAll('.chip[tabindex="0"]')) other.tabIndex = -1;
  chip.tabIndex = 0;
}

// The chip that is nearest to this one, in the row below (1) or above (-1).
function inNextRow(chip, way) {
  const beyond = chips().filter((other) => way * (other.offsetTop - chip.offsetTop) > 0);
  const row = beyond.filter((other) => other.offsetTop === beyond.at(way > 0 ? 0 : -1).offsetTop);
  const distance = (other) => Math.abs(other.offsetLeft + other.offsetWidth / 2 - chip.offsetLeft - chip.offsetWidth / 2);
  return row.sort((a, b) => distance(a) - distance(b))[0];
}

const MOVES = {
  ArrowLeft: (chip) => chip.previousElementSibling, ArrowRight: (chip) => chip.nextElementSibling,
  ArrowUp: (chip) => inNextRow(chip, -1), ArrowDown: (chip) => inNextRow(chip, 1),
  Home: () => chips()[0], End: () => chips().at(-1),
};

element.addEventListener("keydown", (event) => {
  if (!event.target.matches(".chip") || !MOVES[event.key] || event.altKey || event.metaKey) return;
  event.preventDefault();
  const next = MOVES[event.key](event.target) ?? event.target;
  visit(next);
  next.focus();
});

element.addEventListener("click", ({ target }) => {
  const place = target.closest("[data-place]")?.dataset.place;
  if (place === undefined) return;
  const chip = chips()[place];
  for (const other of document.querySelectorAll(".chip[aria-current]")) other.removeAttribute("aria-current");
  chip.setAttribute("aria-current", "true");
  visit(chip);
  trigger("select");
});
