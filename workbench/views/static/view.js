// What every view needs in the page. base.py has the other half, and sheet.js comes before this.

/**
 * Write the view's static copy into the notebook's outputs. The kernel updates those outputs too,
 * but JupyterLab forgets which they are when the notebook is closed or the page is reloaded.
 */
function storeCopy(view) {
  const html = view.get("static_copy");
  if (!html || !view.comm_live) return;
  for (const { outputs } of view.widget_manager.context?.model?.cells ?? []) {
    for (let at = 0; at < (outputs?.length ?? 0); at++) {
      const { data, metadata } = outputs.get(at);
      const stored = String(data["text/html"]);
      if (stored === html || !stored.includes(`wb-copy-${view.model_id}`)) continue;
      outputs.set(at, { output_type: "display_data", data: { ...data, "text/html": html }, metadata });
    }
  }
}

/** Runs once in each page, even while the view is too far down the notebook to be drawn. */
async function initialize({ model }) {
  const view = await model.widget_manager.get_model(model.get("owner"));
  view.on("change:static_copy", () => storeCopy(view));
  storeCopy(view);
  if (model.get("is_restored") && view.comm_live) view.send({ restored: true });
}

function render({ model, el }) {
  el.classList.add("wb-script");
  return tendSheets(model.widget_manager, () => el.closest(".wb-view"));
}

export default { initialize, render };
