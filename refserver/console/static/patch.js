// Makes a part of the page equal to a newer copy. What did not change stays the same node, and so keeps its focus,
// selection, scroll position, typed text and chosen files.

const landmarks = "[id], form, details, [name]";

/**
 * @param {Element} shown
 * @param {Element} fresh
 * @returns {boolean} whether something was kept only because a person had typed in it
 */
export function patch(shown, fresh) {
  const patcher = new Patcher(shown, fresh);
  patcher.patchNode(shown, fresh);
  return patcher.keptTyping;
}

class Patcher {
  keptTyping = false;

  /**
   * @param {Element} shown
   * @param {Element} fresh
   */
  constructor(shown, fresh) {
    const shownByName = nameLandmarks(shown);
    /** For each landmark of the fresh copy, the same one on the page. */
    this.twins = new Map([...nameLandmarks(fresh)].map(([name, element]) => [element, shownByName.get(name)]));
  }

  /**
   * @param {Node} shown
   * @param {Node} fresh
   */
  patchNode(shown, fresh) {
    if (shown.isEqualNode(fresh)) return;
    if (shown instanceof Element && fresh instanceof Element) {
      patchAttributes(shown, fresh);
      this.patchChildren(shown, fresh);
    } else if (shown instanceof CharacterData && fresh instanceof CharacterData) {
      // A log only grows, and appending keeps a selection in it.
      if (fresh.data.startsWith(shown.data)) shown.appendData(fresh.data.slice(shown.length));
      else shown.data = fresh.data;
    }
  }

  /**
   * @param {Element} shown
   * @param {Element} fresh
   */
  patchChildren(shown, fresh) {
    const unmatched = new Set(shown.childNodes);
    const matches = this.match(shown, fresh, unmatched);
    for (const node of unmatched) {
      if (hasTyping(node)) this.keptTyping = true;
      else node.remove();
    }
    const children = [...fresh.childNodes].map((child) => {
      const match = matches.get(child);
      if (match) this.patchNode(match, child);
      return match ?? document.importNode(child, true);
    });
    arrange(shown, children);
  }

  /**
   * Pairs children by the landmarks that they hold, and the rest by their order.
   * @param {Element} shown
   * @param {Element} fresh
   * @param {Set<ChildNode>} unmatched loses each child of shown that is paired
   */
  match(shown, fresh, unmatched) {
    /** @type {Map<ChildNode, ChildNode>} */
    const matches = new Map();
    for (const child of fresh.children) {
      for (const landmark of [child, ...child.querySelectorAll(landmarks)]) {
        const holder = childHolding(shown, this.twins.get(landmark));
        if (holder && kind(holder) === kind(child) && unmatched.delete(holder)) {
          matches.set(child, holder);
          break;
        }
      }
    }
    // Each list is last to first, for pop.
    const spare = Map.groupBy([...unmatched].filter((node) => !hasTyping(node)).reverse(), kind);
    for (const child of fresh.childNodes) {
      const next = matches.has(child) ? undefined : spare.get(kind(child))?.pop();
      if (next && unmatched.delete(next)) matches.set(child, next);
    }
    return matches;
  }
}

/**
 * One node may be patched into another only if they are of the same kind.
 * @param {Node} node
 */
function kind(node) {
  if (!(node instanceof Element)) return node.nodeName;
  return [node.nodeName, ...["id", "action", "name", "type"].map((name) => node.getAttribute(name))].join(" ");
}

/**
 * Gives each landmark a name that it will also have in another copy of the page.
 * @param {Element} root
 */
function nameLandmarks(root) {
  /** @param {Element} element */
  const describe = (element) => {
    if (element.hasAttribute("id")) return kind(element);
    const summary = element.querySelector(":scope > summary")?.textContent;
    return [kind(element), element.closest("form")?.getAttribute("action"), summary].join(" ");
  };
  const alike = Map.groupBy(root.querySelectorAll(landmarks), describe);
  return new Map([...alike].flatMap(([name, all]) => all.map((element, i) => [`${name} ${i}`, element])));
}

/**
 * @param {Element} parent
 * @param {Element | null | undefined} element
 */
function childHolding(parent, element) {
  while (element && element.parentElement !== parent) element = element.parentElement;
  return element;
}

/** @param {Node} node */
function hasTyping(node) {
  if (!(node instanceof Element)) return false;
  return [node, ...node.querySelectorAll("input, textarea")].some(
    (field) =>
      (field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement) &&
      !["checkbox", "radio"].includes(field.type) &&
      field.value !== field.defaultValue,
  );
}

/**
 * @param {Element} shown
 * @param {Element} fresh
 */
function patchAttributes(shown, fresh) {
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
}

/**
 * Puts children in order. A node that is moved loses its focus and scroll position, so text gives way to elements, and
 * everything gives way to the focus. A node that is passed over is moved when its turn comes.
 * @param {Element} parent
 * @param {Node[]} children
 */
function arrange(parent, children) {
  const wanted = new Set(children);
  /** @type {Node | null} */
  let next = parent.firstChild;
  for (const child of children) {
    const stays = child instanceof Element && child.parentNode === parent;
    const focused = child.contains(document.activeElement);
    while (next && next !== child && (focused || !wanted.has(next) || (stays && !(next instanceof Element)))) {
      next = next.nextSibling;
    }
    if (next === child) next = child.nextSibling;
    else parent.insertBefore(child, next);
  }
}
