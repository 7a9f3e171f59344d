(name, corpus, alphabet, merges, text) => {
  // What the panel needs to ask about the chosen token. The time makes a repeated choice a new value.
  const chip = document.querySelector(".chip[aria-current]");
  const [place, id] = [chip.dataset.place, chip.lastElementChild.textContent].map(Number);
  return { name, own: [corpus, alphabet, merges], text, place, id, time: performance.now() };
}
