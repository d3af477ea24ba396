// Selection and keys stay in the browser, so they answer at once. Names only ever become text.

export default function ({ data, parentElement, setStateValue }) {
  const root = parentElement.querySelector(".gallery");
  const find = (selector) => root.querySelector(selector);
  const grid = find(".gallery-images");
  const nameBox = find("input[name=phenotype]");
  // Streamlit calls this again whenever the data changes.
  const state = (root.state ??= { selected: new Set(), cursor: null, from: null, unheard: [] });
  state.listening?.abort();
  state.listening = new AbortController();
  state.unheard = state.unheard.filter((action) => action.serial > data.recorded);

  const labels = [
    ...data.phenotypes.map(({ name, colour }, place) => {
      return { kind: "phenotype", name, text: name, colour, key: place < 9 ? `${place + 1}` : "" };
    }),
    { kind: "artefact", name: "", text: "Artefact", key: "x" },
    { kind: "unsure", name: "", text: "Unsure", key: "u" },
  ];

  function waiting(ids) {
    const gone = new Set(data.theyLeave ? state.unheard.flatMap((action) => action.images) : []);
    return ids.filter((id) => !gone.has(id));
  }
  const shown = () => waiting(data.images.map((image) => image.id));
  const targets = () => (state.selected.size ? [...state.selected] : waiting(data.group));
  const report = () => setStateValue("state", { focus: state.cursor, actions: [...state.unheard] });

  function element(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  }

  function labelButton(label) {
    const button = element("button", { type: "button", onclick: () => give(label) });
    if (label.colour) button.append(element("i", { style: `background: ${label.colour}` }));
    button.append(element("span", {}, label.text));
    if (label.key) button.append(element("kbd", { ariaHidden: "true" }, label.key.toUpperCase()));
    return button;
  }

  function tile({ id, source, caption, place }) {
    const tick = element("b", {}, "✓");
    const onclick = (event) => {
      const adds = event.ctrlKey || event.metaKey || event.target === tick;
      select(id, event.shiftKey ? "range" : adds ? "toggle" : "only");
    };
    const picture = element("img", { src: source, alt: place, draggable: false });
    const properties = { role: "option", title: `${place}\n${caption}`, imageId: id, onclick };
    return element("figure", properties, picture, tick, element("figcaption", {}, caption));
  }

  function paint() {
    const ids = shown();
    for (const figure of grid.children) {
      figure.hidden = !ids.includes(figure.imageId);
      figure.ariaSelected = state.selected.has(figure.imageId);
    }
    const [whole, some] = find(".gallery-scope").children;
    const count = state.selected.size;
    whole.hidden = !data.group.length;
    whole.textContent = `the whole group (${waiting(data.group).length.toLocaleString("en")})`;
    whole.ariaPressed = !count;
    some.textContent = data.images.length > 1 ? `the selection (${count})` : "this image";
    some.ariaPressed = count > 0;
    for (const button of root.querySelectorAll(".gallery-labels button, form button")) {
      button.disabled = !targets().length;
    }
  }

  function select(id, how) {
    const ids = shown();
    if (id === undefined) return;
    if (how === "range" && ids.includes(state.from)) {
      const ends = [ids.indexOf(state.from), ids.indexOf(id)];
      state.selected = new Set(ids.slice(Math.min(...ends), Math.max(...ends) + 1));
    } else {
      if (how !== "toggle") state.selected.clear();
      if (!state.selected.delete(id)) state.selected.add(id);
      state.from = id;
    }
    state.cursor = id;
    report();
    paint();
  }

  function selectAll(ids) {
    state.selected = new Set(ids);
    paint();
  }

  function give({ kind, name }) {
    const images = targets();
    if (!images.length) return;
    const [before, hadSelection] = [shown(), state.selected.size > 0];
    const endsGroup = data.group.length > 0 && images.length === waiting(data.group).length;
    const serial = Math.max(Date.now(), (state.unheard.at(-1)?.serial ?? data.recorded) + 1);
    const { seen, assay } = data;
    state.unheard.push({ serial, kind, name, images, endsGroup, seen, assay });
    report();
    // Moving on to one image means that a key pressed twice cannot label a whole group.
    if (hadSelection && before.length > 1) {
      const later = before.slice(before.findIndex((id) => state.selected.has(id)));
      const next = later.find((id) => !state.selected.has(id)) ?? shown().at(-1);
      state.selected.clear();
      state.isWorkingThrough = true;
      select(next, "only");
    }
    paint();
  }

  function move(step, how) {
    const ids = shown();
    const place = state.selected.size ? ids.indexOf(state.cursor) + step : 0;
    select(ids[Math.max(0, Math.min(ids.length - 1, place))], how);
    [...grid.children]
      .find((figure) => figure.imageId === state.cursor)
      ?.scrollIntoView({ block: "nearest" });
  }

  function onKey(event) {
    if (event.target === nameBox && event.key === "Escape") return nameBox.blur();
    const isTyping = event.target.closest?.("input:not([type=range]), textarea");
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
    const key = event.key.toLowerCase();
    const across = getComputedStyle(grid).gridTemplateColumns.split(" ").length;
    const step = { arrowleft: -1, arrowright: 1, arrowup: -across, arrowdown: across }[key];
    const label = labels.find((one) => one.key === key);
    if (step) move(step, event.shiftKey ? "range" : "only");
    else if (label && !event.repeat) give(label);
    else if (key === "a") selectAll(shown());
    else if (key === "escape") selectAll([]);
    else if (key === "n") nameBox.focus();
    else return;
    event.preventDefault();
  }

  function resize(pixels) {
    localStorage.setItem("oddwell-image-size", pixels);
    find("input[type=range]").value = pixels;
    grid.style.setProperty("--size", `${pixels}px`);
  }

  find(".gallery-labels").replaceChildren(...labels.map(labelButton));
  grid.replaceChildren(...data.images.map(tile));
  root.classList.toggle("gallery-single", data.images.length === 1);
  find("[data-scope=group]").onclick = () => selectAll([]);
  find("[data-scope=selection]").onclick = () => state.selected.size || move(0, "only");
  find("input[type=range]").oninput = (event) => resize(event.target.value);
  find("form").onsubmit = (event) => {
    event.preventDefault();
    give({ kind: "phenotype", name: nameBox.value.trim() });
    nameBox.value = "";
    nameBox.blur();
  };
  document.addEventListener("keydown", onKey, { signal: state.listening.signal });
  resize(localStorage.getItem("oddwell-image-size") ?? 140);

  // A selection that has left the page gives way to one image, never to the whole group.
  const hadSelection = state.selected.size > 0 || state.isWorkingThrough;
  state.isWorkingThrough &&= !shown().length;
  selectAll(shown().filter((id) => state.selected.has(id)));
  if (!state.selected.size && (hadSelection || !data.group.length) && shown().length) {
    state.cursor = state.from = shown()[0];
    selectAll([state.cursor]);
  }
  return () => state.listening.abort();
}
