// HTML that keeps its folds and scroll positions when it is replaced, and tells what is clicked.

const SCROLLING = ".wb-scroll, pre";

function foldsIn(root) {
  const seen = new Map();
  return [...root.querySelectorAll("details")].map((fold) => {
    // A title may hold a count, which changes while the fold stays the same.
    const title = fold.firstElementChild.textContent.replace(/[\d,]+/g, "");
    seen.set(title, (seen.get(title) ?? 0) + 1);
    return [`${seen.get(title)} ${title}`, fold];
  });
}

// The clipboard's newer interface is missing where Jupyter is served without TLS.
function copy(text) {
  const fill = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill, { once: true, capture: true });
  return document.execCommand("copy");
}

function render({ model, el }) {
  const opened = new Map();

  function draw() {
    const scrolled = [...el.querySelectorAll(SCROLLING)].map((e) => [e.scrollLeft, e.scrollTop]);
    el.innerHTML = model.get("value");
    for (const [key, fold] of foldsIn(el)) fold.open = opened.get(key) ?? fold.open;
    el.querySelectorAll(SCROLLING).forEach((each, at) => each.scrollTo(...(scrolled[at] ?? [0, 0])));
  }

  el.addEventListener("click", ({ target }) => {
    const [summary, picked, copier] = ["summary", "[data-pick]", "[data-copy]"].map((selector) =>
      target.closest(selector),
    );
    if (summary) {
      const [key, fold] = foldsIn(el).find(([, each]) => each === summary.parentElement);
      opened.set(key, !fold.open);
    }
    if (picked) model.send({ pick: Number(picked.dataset.pick) });
    if (copier) copier.textContent = copy(copier.dataset.copy) ? "Copied" : "The browser refused";
  });
  el.classList.add("wb-sheet");
  model.on("change:value", draw);
  draw();
}

export default { render };
