// The types that the page's modules share.

type Flow = import("./flow.js").Flow;
type Maybe<T> = T | null | undefined;
type Child = Maybe<Node | string | false> | Child[];
type Tone = "plain" | "good" | "info" | "warn" | "doubt" | "bad" | "bad solid" | "warn solid";

/** Attributes, but for `style` and the listeners in `on`. */
interface Props {
  style?: Record<string, string>;
  on?: Record<string, (event: any) => unknown>;
  [attribute: string]: unknown;
}

/** The overview, the list, an incident or a flow. */
interface Page {
  title: string;
  element: HTMLElement;
  placeholder: string;
  keys?: Record<string, () => void>;
  /** It is made anew for each visit. Any other page is kept, to go back to. */
  fleeting?: boolean;
  trail?: Trail;
  /** Called each time that the element is put in the document, and so has a size. */
  mounted(left: AbortSignal): void;
  focus?(): void;
  /** Without it, a search leads to the list. */
  search?(text: string): void;
  /** Any other trace id that is searched for leads to the list. */
  hasTrace?(id: string): boolean;
}

type AddressState = Record<string, string | number | undefined>;
type FlowName = { id: string; segment?: number };

/** The flows that a page lists, to step through. */
interface Trail {
  /** For the link back to the page. */
  name: string;
  flows(): FlowName[];
  addressOf(flow: FlowName, state?: AddressState): string;
  /** Lists more, if there are any. */
  more?(): Promise<void>;
  /** Notes the flow that is open. */
  point?(index: number): void;
}

/** The page that a flow was chosen on. */
type ChosenOn = Trail & { address: string };

/** One of the list's filters. */
type Control = { element: HTMLElement; show?(listing: Listing): void };

/** What a view may ask of its page. */
interface Host {
  flow: Flow;
  /** Shows a span in the inspector; "" closes it. */
  select(id: string): void;
  /** Also brings the span into sight in the waterfall. */
  reveal(id: string): void;
}

/** One tab of a flow. The page calls `search`, and then `point`, as soon as it is shown. */
interface View {
  element: HTMLElement;
  focus?(): void;
  search?(lowerCaseQuery: string): void;
  point?(spanId: string): void;
}

interface ListOptions<T> {
  rowHeight: number;
  draw(item: T): HTMLElement;
  /** The keyboard put the cursor on an item. */
  moved?(item: T): void;
  /** An item was clicked or entered. */
  open?(item: T): void;
  painted?(first: number, end: number): void;
}

interface TableOptions<T> extends Partial<ListOptions<T>> {
  /** With it, the table leaves the rows in the order given. */
  sort?(column: Column<T>, descending: boolean): void;
  /** The address holds the order, by the columns' keys. */
  inAddress?: boolean;
  /** A class that lays a row out for a phone, in place of the usual one. */
  phone?: { layout: string; rowHeight: number };
}

interface Column<T> {
  /** Its name in the address, and the server's for sorting by it. */
  key?: string;
  title: string;
  width?: string;
  /** What the column sorts by, and shows unless it has `cell`. */
  value: (row: T) => Maybe<string | number>;
  /** Makes it a column of numbers. */
  format?: (value: number) => string;
  cell?: (row: T) => Child;
  /** The table starts sorted by this column, the largest first. */
  sorted?: boolean;
  /** On a phone it has a line of its own. Only a last column may. */
  wholeLine?: boolean;
}

type TreeNode = { span: Span; parent?: TreeNode; depth: number; children: number };
type TimeRange = { from: number; to: number };

interface Series {
  label: string;
  points: { ns: number; value: Maybe<number> }[];
  top: number;
  format: (value: Maybe<number>) => string;
  color: number;
  stepped?: boolean;
}

/** A lane whose label can say what it shows at a time, or at none. */
type Gauge = { element: HTMLElement; read(ns: number | undefined): void };

/** A size, its name, and how many of it there must be for it to be used. */
type Unit = [number, string, number?];

type Frame = { x: number; y: number; width: number; height: number };
type GraphNode = { label: string; detail: string; spans: Span[] };
type GraphEdge = { from: GraphNode; to: GraphNode; async: boolean; label: string; tone?: Tone };
type Diagram = { nodes: GraphNode[]; edges: GraphEdge[] };
