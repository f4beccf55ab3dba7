// Everything reaches the page as nodes and text, never as markup: ids are the sender's.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child != null));
  return node;
}

// Writing the same words again would make a screen reader repeat them.
export function say(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

// Puts new children in place of the old, but keeps each old one that has not changed: a row that
// was replaced under a finger would lose the tap. The focus stays with its `data-key`.
export function refill(parent, children) {
  const focused = parent.contains(document.activeElement) ? document.activeElement : null;
  patch(parent, children);
  const key = focused?.dataset.key;
  if (key === undefined || focused.isConnected) return;
  const heir = [...parent.querySelectorAll("[data-key]")].find((node) => node.dataset.key === key);
  (heir ?? parent.querySelector("[data-key]"))?.focus({ preventScroll: true });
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

export function fillTable(id, rows) {
  byId(id).hidden = !rows.length;
  refill(byId(id).tBodies[0], rows.map((cells) => element("tr", {}, ...cells)));
}

export function fillFacts(id, facts) {
  const pairs = facts.map(([name, value, detail]) =>
    element("div", {}, element("dt", {}, name), element("dd", {}, value, detail && element("small", {}, detail))),
  );
  refill(byId(id), pairs);
}
