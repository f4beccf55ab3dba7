// Everything reaches the page as nodes and text, never as markup: ids are the sender's.

export const byId = (id) => document.getElementById(id);

export function element(tag, { key, ...properties } = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  if (key) node.dataset.key = key;
  node.append(...children.filter(Boolean));
  return node;
}

// Writing the same words again would make a screen reader repeat them.
export function say(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

export const withKey = (key, parent) => parent.querySelector(`button[data-key="${CSS.escape(key)}"]`);

// Puts new children in place of the old, but keeps each old one that has not changed: a row that
// was replaced under a finger would lose the tap. The focus stays with its key. If that has gone,
// it falls back to the panel, where Enter does nothing.
export function refill(parent, children) {
  const focused = parent.contains(document.activeElement) ? document.activeElement : null;
  patch(parent, children.filter(Boolean));
  if (!focused || focused.isConnected) return;
  (withKey(focused.dataset.key, parent) ?? parent.closest("[tabindex]"))?.focus({ preventScroll: true });
}

function patch(parent, children) {
  children.forEach((child, place) => {
    const old = parent.childNodes[place];
    if (!old) parent.append(child);
    else if (child.nodeType === Node.ELEMENT_NODE && old.cloneNode().isEqualNode(child.cloneNode())) {
      patch(old, [...child.childNodes]);
    } else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}

// Each row is its properties, its heading, and then its figures.
export function fillTable(id, rows) {
  const figure = (text) => element("td", { className: "number" }, text);
  const row = ([properties, heading, ...figures]) => element("tr", properties, element("td", {}, heading), ...figures.map(figure));
  refill(byId(id).tBodies[0], rows.map(row));
  byId(id).hidden = !rows.length;
}

export function fillFacts(id, facts) {
  const pairs = facts.map(([name, value, detail]) =>
    element("div", {}, element("dt", {}, name), element("dd", {}, value, detail && element("small", {}, detail))),
  );
  refill(byId(id), pairs);
}

export function fillLines(id, lines) {
  refill(byId(id), lines.map((parts) => parts && element("p", {}, ...[parts].flat())));
}
