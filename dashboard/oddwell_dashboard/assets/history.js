// Streamlit adds a step to the browser's history for every query parameter that a page sets,
// which breaks the Back button. This allows one step for each thing that a person does.
if (!Object.hasOwn(history, "pushState")) {
  const push = history.pushState;
  let acted = false;
  for (const kind of ["pointerdown", "keydown"]) addEventListener(kind, () => (acted = true), true);
  addEventListener("popstate", () => (acted = false));
  history.pushState = (...step) => {
    (acted ? push : history.replaceState).apply(history, step);
    acted = false;
  };
}
