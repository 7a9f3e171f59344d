// A model's name, typed or picked. Gradio passes the `element`, its `props`, `watch` and `trigger`.
const [input, list] = ["input", "select"].map((tag) => element.querySelector(tag));
list.append(...props.choices.map((name) => new Option(name)));

function show() {
  input.value = props.value;
  list.selectedIndex = -1;
}

// A new value fires "change" by itself. Confirming the same one asks for another try.
function confirm(name) {
  if (name === props.value) trigger("submit");
  props.value = name;
  show();
}

input.addEventListener("keydown", (event) => event.key === "Enter" && !event.isComposing && confirm(input.value));
input.addEventListener("blur", () => input.value !== props.value && confirm(input.value));
list.addEventListener("change", () => confirm(list.value));
watch("value", show);
show();
