// What was typed outlives a reload and an example button. It is kept in the browser tab's session storage.
window.memory = {
  read: (key, otherwise) => JSON.parse(sessionStorage.getItem(`hf-ext ${key}`)) ?? otherwise,

  write(key, value) {
    try {
      sessionStorage.setItem(`hf-ext ${key}`, JSON.stringify(value));
    } catch {
      sessionStorage.removeItem(`hf-ext ${key}`); // megabytes of text: an older value would mislead
    }
  },

  // The user's own texts that examples have replaced in one box, the latest last.
  drafts: (box) => memory.read(`${box} drafts`, []),

  // Returns the example, after setting the box's text aside.
  replace(box, text, example, examples) {
    const others = memory.drafts(box).filter((draft) => draft !== text);
    if (text && !examples.includes(text)) memory.write(`${box} drafts`, [...others, text]);
    return example;
  },

  // Returns the latest draft. The box's text goes to the far end, so that more presses go through all of them.
  restore(box, text, examples) {
    const others = memory.drafts(box).filter((draft) => draft !== text);
    memory.write(`${box} drafts`, text && !examples.includes(text) ? [text, ...others] : others);
    return others.at(-1) ?? text;
  },
};
