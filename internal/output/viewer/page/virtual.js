import { dispatchKey, h } from "./dom.js";

const OVERSCAN_ROWS = 4;
let listsMade = 0;

/**
 * A scrolling list with a keyboard cursor. Only the rows in sight are in the document.
 * @template T
 */
export class VirtualList {
  /** @type {T[]} */
  items = [];
  cursor = -1;
  /** @type {Map<number, HTMLElement>} */
  #drawn = new Map();
  #id = `list${listsMade++}`;
  #options;

  /** @param {ListOptions<T>} options */
  constructor(options) {
    this.#options = options;
    this.content = h("div", { class: "virtual-content", role: "presentation" });
    this.element = h(
      "div",
      {
        class: "virtual",
        tabindex: 0,
        style: { "--row": `${options.rowHeight}px` },
        on: { scroll: () => this.#paint(), keydown: (event) => this.#onKey(event) },
      },
      this.content,
    );
    new ResizeObserver(() => this.#paint()).observe(this.element);
  }

  /**
   * Draws the items anew. The cursor stays with its item.
   * @param {T[]} items
   * @returns {void}
   */
  setItems(items) {
    this.cursor = items.indexOf(this.items[this.cursor]);
    this.items = items;
    this.content.style.height = `${items.length * this.#options.rowHeight}px`;
    for (const row of this.#drawn.values()) row.remove();
    this.#drawn.clear();
    this.#paint();
  }

  /**
   * @param {number} rowHeight
   * @returns {void}
   */
  setRowHeight(rowHeight) {
    const rowsAbove = this.element.scrollTop / this.#options.rowHeight;
    this.#options = { ...this.#options, rowHeight };
    this.element.style.setProperty("--row", `${rowHeight}px`);
    if (this.items.length === 0) return; // its owner may still be setting up, and not ready for `painted`
    this.setItems(this.items);
    this.element.scrollTop = rowsAbove * rowHeight;
  }

  /**
   * Puts the cursor on a row and scrolls to it; -1 is no row.
   * @param {number} index
   * @returns {void}
   */
  point(index) {
    this.cursor = index;
    const { rowHeight } = this.#options;
    const { scrollTop, clientHeight } = this.element;
    const top = index * rowHeight;
    if (index >= 0 && clientHeight > 0) {
      const far = top < scrollTop - rowHeight * 2 || top > scrollTop + clientHeight + rowHeight;
      const nearest = Math.min(top, Math.max(scrollTop, top + rowHeight - clientHeight));
      this.element.scrollTop = far ? top - clientHeight / 3 : nearest;
    }
    this.#paint();
  }

  /** @returns {void} */
  #paint() {
    const { rowHeight, painted } = this.#options;
    const { scrollTop, clientHeight } = this.element;
    const first = Math.max(0, Math.floor(scrollTop / rowHeight) - OVERSCAN_ROWS);
    const end = Math.min(this.items.length, Math.ceil((scrollTop + clientHeight) / rowHeight) + OVERSCAN_ROWS);
    for (const [index, row] of this.#drawn) {
      if (index >= first && index < end) continue;
      row.remove();
      this.#drawn.delete(index);
    }
    // From the last, so that each new row goes before its successor, in reading order.
    for (let index = end - 1; index >= first; index--) {
      const row = this.#drawn.get(index) ?? this.#add(index);
      row.setAttribute("aria-selected", String(index === this.cursor));
    }
    if (this.#drawn.has(this.cursor)) this.element.setAttribute("aria-activedescendant", `${this.#id}-${this.cursor}`);
    else this.element.removeAttribute("aria-activedescendant");
    painted?.(first, Math.max(first, end));
  }

  /**
   * @param {number} index
   * @returns {HTMLElement}
   */
  #add(index) {
    const item = this.items[index];
    const row = this.#options.draw(item);
    row.id = `${this.#id}-${index}`;
    row.classList.add("virtual-row");
    row.style.top = `${index * this.#options.rowHeight}px`;
    row.addEventListener("click", (event) => {
      if (event.target instanceof Element && event.target.closest("a, button")) return;
      this.point(index);
      this.#options.open?.(item);
    });
    this.content.insertBefore(row, this.#drawn.get(index + 1) ?? null);
    this.#drawn.set(index, row);
    return row;
  }

  /**
   * @param {KeyboardEvent} event
   * @returns {void}
   */
  #onKey(event) {
    if (event.target !== this.element || this.items.length === 0) return;
    const { rowHeight, moved, open } = this.#options;
    const page = Math.floor(this.element.clientHeight / rowHeight);
    /** @type {(rows: number) => () => void} */
    const by = (rows) => () => {
      this.point(Math.max(0, Math.min(this.items.length - 1, this.cursor + rows)));
      moved?.(this.items[this.cursor]);
    };
    dispatchKey(event, {
      ArrowDown: by(1),
      ArrowUp: by(-1),
      PageDown: by(page),
      PageUp: by(-page),
      Home: by(-Infinity),
      End: by(Infinity),
      Enter: () => {
        if (open && this.cursor >= 0) open(this.items[this.cursor]);
        else this.#drawn.get(this.cursor)?.querySelector("button")?.click();
      },
    });
  }
}
