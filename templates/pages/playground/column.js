// Gradio runs this once for each view, with its `element` and a `trigger` for events.
element.addEventListener("click", ({ target }) => {
  if (target.closest(".download")) trigger("submit");
  const place = target.closest("[data-place]")?.dataset.place;
  if (place === undefined) return;
  const chip = element.querySelector(`.chip[data-place="${place}"]`);
  for (const other of document.querySelectorAll(".chip[aria-current]")) other.removeAttribute("aria-current");
  chip.setAttribute("aria-current", "true");
  trigger("select", { place: Number(place), id: Number(chip.lastElementChild.textContent) });
  document.getElementById("chosen").scrollIntoView({ block: "nearest", behavior: "smooth" });
});
