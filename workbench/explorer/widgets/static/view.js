// What every view needs in the page. base.py has the other half, and sheet.js comes before this.

const WIDGET_TYPE = "application/vnd.jupyter.widget-view+json";
/** Longer than JupyterLab sleeps between two looks for a model. Timers fire in order, however late. */
const NEXT_LOOK_MS = 250;

/** Each output of the view's notebook, as its data and a function that replaces that. */
function* outputsBeside(view) {
  for (const { outputs } of view.widget_manager.context?.model?.cells ?? []) {
    for (let at = 0; at < (outputs?.length ?? 0); at++) {
      const output = outputs.get(at);
      yield [output.data, (data) => outputs.set(at, { ...output.toJSON(), data })];
    }
  }
}

/**
 * Write the view's static copy into the notebook's outputs. The kernel updates those outputs too,
 * but JupyterLab forgets which they are when the notebook is closed or the page is reloaded.
 */
function storeCopy(view) {
  const html = view.get("static_copy");
  if (!html || !view.comm_live) return;
  for (const [data, replace] of outputsBeside(view)) {
    const stored = String(data["text/html"]);
    const isOwn = stored.includes(`wb-copy-${view.model_id}`);
    if (isOwn && stored !== html) replace({ ...data, "text/html": html });
  }
}

/**
 * Draw a view that JupyterLab has given up on. An output of a reopened notebook looks for its model
 * for 2 s, and if the page is busy as those end, it misses a model that has come meanwhile.
 */
async function drawIfMissed(view) {
  const manager = view.widget_manager;
  if (!manager.context) return;
  if (!manager.restoredStatus) await new Promise((resolve) => manager.restored.connect(resolve));
  await new Promise((resolve) => setTimeout(resolve, NEXT_LOOK_MS));
  if (!view.comm_live || Object.keys(view.views ?? {}).length) return;
  for (const [data, replace] of outputsBeside(view)) {
    if (data[WIDGET_TYPE]?.model_id === view.model_id) replace(data);
  }
}

/** Mark the view as disconnected when its kernel is shut down, as JupyterLab does for a restart. */
function followKernel(view) {
  const session = view.widget_manager.context?.sessionContext;
  const own = session?.session?.kernel?.id;
  const check = () => {
    if (session.session?.kernel?.id !== own) view.comm_live = false;
  };
  session?.kernelChanged.connect(check);
  return () => session?.kernelChanged.disconnect(check);
}

/** Runs once in each page, even while the view is too far down the notebook to be drawn. */
async function initialize({ model }) {
  const view = await model.widget_manager.get_model(model.get("owner"));
  view.on("change:static_copy", () => storeCopy(view));
  storeCopy(view);
  if (model.get("is_restored") && view.comm_live) {
    view.send({ restored: true });
    drawIfMissed(view);
  }
  return followKernel(view);
}

function render({ model, el }) {
  el.classList.add("wb-script");
  return tendSheets(model.widget_manager, () => el.closest(".wb-view"));
}

export default { initialize, render };
