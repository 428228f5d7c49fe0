import { readAddress, updateAddress } from "./address.js";
import { classes, h } from "./dom.js";
import { ABSENT } from "./format.js";
import { VirtualList } from "./virtual.js";

const USUAL_ROW_HEIGHT = 30;
const PHONE_WIDTH = matchMedia("(max-width: 36rem)");
/** On a phone, a row's first cell has a line of its own, and the others stand below it with their titles. */
const WRAPPED = { firstLine: 38, line: 36, cellsInLine: 3 };

const TEXT_ORDER = new Intl.Collator("en", { numeric: true });

/**
 * A table of any length that sorts by any column.
 * @template T
 */
export class Table {
  /** @type {T[]} */
  #rows = [];
  /** @type {Column<T> | undefined} */
  #sortedBy;
  #descending = true;
  /** @type {Map<Column<T>, HTMLElement>} */
  #headers;
  #sortElsewhere;
  #inAddress;

  /**
   * @param {string} label
   * @param {Column<T>[]} columns
   * @param {TableOptions<T>} [options]
   */
  constructor(label, columns, options) {
    this.#sortElsewhere = options?.sort;
    this.#inAddress = options?.inAddress;
    this.#headers = new Map(columns.map((column) => [column, this.#header(column)]));
    const { sort, order } = this.#inAddress ? readAddress() : {};
    const named = sort ? columns.find((column) => column.key === sort) : undefined;
    this.showOrder(named ?? columns.find((column) => column.sorted), !named || order !== "asc");
    /** @type {VirtualList<T>} */
    this.list = new VirtualList({
      rowHeight: USUAL_ROW_HEIGHT,
      draw: (row) =>
        h(
          "div",
          { class: "table-row", role: "row" },
          columns.map((column) => tableCell(column, row)),
        ),
      ...options,
    });
    this.list.element.setAttribute("role", "rowgroup");
    this.element = h(
      "div",
      {
        class: classes("table", options?.open && "clickable"),
        role: "grid",
        "aria-label": label,
        style: {
          "--columns": columns.map(columnWidth).join(" "),
          "--least": `${columns.map(leastWidth).join(" + ")} + ${columns.length} * var(--gap)`,
        },
      },
      h("div", { class: "table-row table-head", role: "row" }, [...this.#headers.values()]),
      this.list.element,
    );
    const wholeLines = columns.filter((column) => column.wholeLine).length;
    const lines = wholeLines + Math.ceil((columns.length - 1 - wholeLines) / WRAPPED.cellsInLine);
    const phone = options?.phone ?? { layout: "wrapped", rowHeight: WRAPPED.firstLine + lines * WRAPPED.line };
    this.#followWidth(phone, options?.rowHeight ?? USUAL_ROW_HEIGHT);
  }

  /**
   * Changes the layout as a phone is turned, or a window is made narrow.
   * @param {{layout: string, rowHeight: number}} phone
   * @param {number} wideRowHeight
   * @returns {void}
   */
  #followWidth(phone, wideRowHeight) {
    let narrow = false;
    const layOut = () => {
      if (narrow === PHONE_WIDTH.matches) return;
      narrow = PHONE_WIDTH.matches;
      for (const name of phone.layout.split(" ")) this.element.classList.toggle(name, narrow);
      this.list.setRowHeight(narrow ? phone.rowHeight : wideRowHeight);
    };
    layOut();
    // Unlike a listener on the media query, this ends with the table. It waits a frame, as the layout resizes the table.
    new ResizeObserver(() => requestAnimationFrame(layOut)).observe(this.element);
  }

  /**
   * @param {T[]} rows
   * @returns {this}
   */
  setRows(rows) {
    this.#rows = rows;
    const column = this.#sortElsewhere ? undefined : this.#sortedBy;
    const sign = this.#descending ? -1 : 1;
    this.list.setItems(column ? rows.toSorted((a, b) => sign * compareValues(column.value(a), column.value(b))) : rows);
    return this;
  }

  /**
   * Sets rows that are newer copies of those before. The cursor stays with the one of the same name.
   * @param {T[]} rows
   * @param {(row: T) => string} nameOf
   * @returns {void}
   */
  refreshRows(rows, nameOf) {
    const pointed = this.list.items[this.list.cursor];
    const again = pointed && rows.find((row) => nameOf(row) === nameOf(pointed));
    if (again) this.list.items[this.list.cursor] = again;
    this.setRows(rows);
  }

  /**
   * @param {Column<T> | undefined} column
   * @param {boolean} descending
   * @returns {void}
   */
  showOrder(column, descending) {
    [this.#sortedBy, this.#descending] = [column, descending];
    for (const [other, header] of this.#headers) {
      header.setAttribute("aria-sort", other !== column ? "none" : descending ? "descending" : "ascending");
    }
  }

  /**
   * @param {Column<T>} column
   * @returns {HTMLElement}
   */
  #header(column) {
    const sort = () => {
      this.showOrder(column, this.#sortedBy === column ? !this.#descending : Boolean(column.format));
      if (this.#inAddress) updateAddress({ sort: column.key ?? "", order: this.#descending ? "desc" : "asc" });
      if (this.#sortElsewhere) this.#sortElsewhere(column, this.#descending);
      else this.setRows(this.#rows);
    };
    const props = { role: "columnheader", class: classes(column.format && "numeric") };
    return h("div", props, h("button", { on: { click: sort } }, column.title));
  }
}

/** @type {<T>(column: Column<T>) => string} */
const columnWidth = (column) => column.width ?? (column.format ? "6.5rem" : "minmax(5rem, 1fr)");

/** @type {<T>(column: Column<T>) => string} */
const leastWidth = (column) => columnWidth(column).replace(/^minmax\(|,.*/g, "");

/**
 * @template T
 * @param {Column<T>} column
 * @param {T} row
 * @returns {HTMLElement}
 */
function tableCell({ title: name, value, format, cell, wholeLine }, row) {
  const content = value(row);
  const text = typeof content === "number" && format ? format(content) : String(content ?? "") || ABSENT;
  const title = typeof content === "string" ? content : undefined;
  return h(
    "div",
    { role: "gridcell", class: classes(format && "numeric", wholeLine && "whole-line"), title, "data-title": name },
    cell ? cell(row) : text,
  );
}

/**
 * @param {Maybe<string | number>} a
 * @param {Maybe<string | number>} b
 * @returns {number} what is absent counts as least
 */
function compareValues(a, b) {
  if (a == null || b == null) return Number(b == null) - Number(a == null);
  return typeof a === "number" && typeof b === "number" ? a - b : TEXT_ORDER.compare(String(a), String(b));
}

/**
 * @template T
 * @param {string} label
 * @param {T[]} rows
 * @param {Column<T>[]} columns
 * @returns {HTMLElement} a table whose rows never change
 */
export function fixedTable(label, rows, columns) {
  return new Table(label, columns).setRows(rows).element;
}
