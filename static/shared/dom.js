// Changing the document. Text only ever goes in as text.

/**
 * The element that the markup is known to have.
 * @template {Element} [T=HTMLElement]
 * @param {string} selector
 * @param {ParentNode} [root]
 * @returns {T}
 */
export function find(selector, root = document) {
  const element = root.querySelector(selector);
  if (!element) throw new Error(`the page has no ${selector}`);
  return /** @type {T} */ (element);
}

/**
 * Leaves equal text alone, which keeps selections and spares screen readers a repeat.
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/**
 * Sets the text of each selector's element. Those left empty are hidden.
 * @param {ParentNode} root
 * @param {Record<string, string>} texts
 */
export function fill(root, texts) {
  for (const [selector, text] of Object.entries(texts)) {
    const element = find(selector, root);
    setText(element, text);
    element.hidden = text === "";
  }
}

/**
 * @param {HTMLElement} link
 * @param {string} url Empty hides it.
 */
export function showLink(link, url) {
  link.hidden = url === "";
  link.setAttribute("href", url);
}

/**
 * Gives `parent` one copy of the template for each value. Rows that stay keep their focus and input.
 * @template T
 * @param {Element} parent
 * @param {string} template Its selector.
 * @param {[key: string, value: T][]} entries
 * @param {(row: HTMLElement, value: T) => void} update
 */
export function syncRows(parent, template, entries, update) {
  const rows = new Map();
  const wanted = new Set(entries.map(([key]) => key));
  for (const row of [...parent.children]) {
    const key = row.getAttribute("data-key") ?? "";
    if (wanted.has(key)) rows.set(key, row);
    else row.remove();
  }
  const model = /** @type {HTMLTemplateElement} */ (find(template)).content.children[0];
  let next = parent.firstElementChild;
  for (const [key, value] of entries) {
    const row = rows.get(key) ?? document.importNode(model, true);
    if (row === next) next = row.nextElementSibling;
    else parent.insertBefore(row, next).dataset.key = key;
    update(row, value);
  }
}

/**
 * The key of the row that an event happened in.
 * @param {Event} event
 * @returns {string}
 */
export function rowKey(event) {
  const target = /** @type {Element} */ (event.target);
  return target.closest("[data-key]")?.getAttribute("data-key") ?? "";
}

/**
 * An answer can come between the halves of a double click, and put any control under the second.
 * @param {HTMLElement} area
 */
export function ignoreSecondClicks(area) {
  /** @param {MouseEvent} event */
  const ignore = (event) => {
    if (event.detail < 2 || !(/** @type {Element} */ (event.target).closest("button, a"))) return;
    event.preventDefault();
    event.stopPropagation();
  };
  area.addEventListener("click", ignore, { capture: true });
}
