// The sortable table of methods.
import { addressValue, changeAddress } from "./address.js";
import { ROOT_NODE } from "./call_tree.js";
import { button, element, fill, handleKey } from "./dom.js";
import { splitName } from "./frames.js";
import { frameColour, swatch } from "./palette.js";
import { isDark } from "./theme.js";
import { formatChange, formatGrowth, formatShare, formatValue } from "./units.js";

/**
 * @typedef {import("./call_tree.js").CallTree} CallTree
 * @typedef {import("./frames.js").Frame} Frame
 * @typedef {{value: number, base: number}} Sum
 * @typedef {{id: number, frame: Frame, self: Sum, total: Sum}} Method
 * @typedef {"name" | "self" | "total"} Column
 */

const ROWS_AT_A_TIME = 100;
const CHANCE_NOTE = "? marks a change that rests on too few samples to tell from chance; longer ranges settle it.";

/**
 * Shows the callers and callees of a method, or with null the whole flame graph again.
 * @param {Frame | null} frame
 */
export function chooseMethod(frame) {
    changeAddress({ method: frame?.name ?? "", module: frame?.module ?? "", line: "", callers: "", callees: "" });
}

/** @param {CallTree} tree */
function sumMethods(tree) {
    /** @type {Method[]} */
    const methods = tree.frames.map((frame, id) =>
        ({ id, frame, self: { value: 0, base: 0 }, total: { value: 0, base: 0 } }));
    for (let node = 1; node < tree.frame.length; node++) {
        const { frame, total } = methods[tree.frame[node]];
        // An object or an exception is listed by its type, and is also the own doing of the method that made it.
        const hasMaker = frame.kind === "object" && tree.parent[node] !== ROOT_NODE;
        for (const owner of hasMaker ? [node, tree.parent[node]] : [node]) {
            methods[tree.frame[owner]].self.value += tree.self[node];
            methods[tree.frame[owner]].self.base += tree.baseSelf[node];
        }
        if (!tree.outermost[node]) continue;
        total.value += tree.total[node];
        total.base += tree.baseTotal[node];
    }
    return methods.filter(({ total }) => total.value > 0 || total.base > 0);
}

/**
 * The order in the address: a column, with "-" before it for the reverse of its usual direction.
 * @param {CallTree} tree
 * @returns {{column: Column, reversed: boolean}}
 */
function chosenOrder(tree) {
    const order = addressValue("sort") || tree.words.firstOrder;
    const column = order.replace(/^-/, "");
    return { column: column === "name" || column === "total" ? column : "self", reversed: order.startsWith("-") };
}

/**
 * @param {CallTree} tree
 * @param {Method[]} methods
 */
function sortMethods(tree, methods) {
    const { column, reversed } = chosenOrder(tree);
    if (column === "name") {
        const shown = new Map(methods.map((method) => [method, splitName(method.frame, 2).reverse().join(" ")]));
        const { compare } = new Intl.Collator("en");
        methods.sort((a, b) => compare(shown.get(a) ?? "", shown.get(b) ?? ""));
    } else {
        const size = (/** @type {Sum} */ { value, base }) => Math.abs(value - base);
        methods.sort((a, b) => size(b[column]) - size(a[column]) || size(b.total) - size(a.total));
    }
    if (reversed) methods.reverse();
}

/**
 * @param {CallTree} tree
 * @param {Column} column
 * @param {string} text
 */
function columnHeading(tree, column, text) {
    const order = chosenOrder(tree);
    const active = order.column === column;
    const direction = (column === "name") === order.reversed ? "descending" : "ascending";
    const sort = () => changeAddress({ sort: active && !order.reversed ? `-${column}` : column }, { replace: true });
    return element("th", { scope: "col", "aria-sort": active ? direction : "none" },
        button({ id: `sort-${column}` }, sort, text));
}

/**
 * @param {CallTree} tree
 * @param {Sum} sum
 */
function sumCell(tree, { value, base }) {
    const whole = Math.max(tree.total[ROOT_NODE], tree.baseTotal[ROOT_NODE]);
    const chance = tree.compared && tree.mayBeChance(value, base) ? "?" : "";
    const cell = tree.compared ?
        element("td", { class: value > base ? "grew" : "shrank" }, formatChange(value - base, tree.unit),
            element("small", {}, value === base ? "" : formatGrowth(value, base) + chance)) :
        element("td", {}, formatValue(value, tree.unit), element("small", {}, formatShare(value, whole)));
    if (chance) cell.classList.add("chance");
    cell.style.setProperty("--share", `${(100 * Math.abs(value - base)) / whole}%`);
    return cell;
}

/**
 * A type and its method, of which the type gives way first where there is too little room.
 * @param {Frame} frame
 * @param {string} name the frame's, without its namespace
 */
function typeAndMethod(frame, name) {
    const [type, method] = frame.kind === "root" ? ["", name] : splitName({ ...frame, name }, 1);
    return element("span", {}, element("bdi", {}, type), element("bdi", {}, type === "" ? method : `.${method}`));
}

/**
 * @param {CallTree} tree
 * @param {Method} method
 * @param {boolean} chosen
 */
function methodRow(tree, { id, frame, self, total }, chosen) {
    const [namespace, rest] = splitName(frame, 2);
    const title = frame.module ? `${frame.name}\n${frame.module}` : frame.name;
    const name = button({ id: `method-${id}`, title, tabindex: "-1", "aria-pressed": String(chosen) },
        () => chooseMethod(chosen ? null : frame),
        swatch(frameColour(frame, isDark())), typeAndMethod(frame, rest), element("small", {}, namespace));
    return element("tr", chosen ? { class: "chosen" } : {},
        element("th", { scope: "row" }, name), sumCell(tree, self), sumCell(tree, total));
}

export class MethodTable {
    element = element("div", { id: "methods", class: "panel" });
    /** @type {CallTree | null} */
    #tree = null;
    /** @type {Method[]} */
    #methods = [];
    #order = "";
    #rowLimit = ROWS_AT_A_TIME;
    /** The id of the row that last had the focus. */
    #tabStop = "";

    constructor() {
        this.element.addEventListener("focusin", ({ target }) => this.#setTabStop(target));
        this.element.addEventListener("keydown", (event) =>
            handleKey(event, { ArrowDown: () => this.#moveFocus(1), ArrowUp: () => this.#moveFocus(-1) }));
    }

    /**
     * @param {CallTree} tree
     * @param {Uint8Array | null} matches by frame; only these are listed
     * @param {number | undefined} chosenId
     */
    show(tree, matches, chosenId) {
        this.#prepare(tree);
        const listed = matches ? this.#methods.filter(({ id }) => matches[id]) : this.#methods;
        const rows = listed.slice(0, this.#rowLimit).map((method) => methodRow(tree, method, method.id === chosenId));
        const suffix = tree.compared ? " change" : "";
        const head = element("tr", {}, columnHeading(tree, "name", tree.words.frame),
            columnHeading(tree, "self", tree.words.self + suffix),
            columnHeading(tree, "total", tree.words.total + suffix));
        const showMore = () => {
            this.#rowLimit *= 2;
            this.show(tree, matches, chosenId);
            this.#stops()[rows.length]?.focus();
        };
        const unlisted = listed.length - rows.length;
        const more = button({ id: "more", tabindex: "-1" }, showMore, `Show more (${formatValue(unlisted, "")} left)`);
        const hasChance = rows.some((row) => row.querySelector(".chance"));
        fill(this.element, element("table", {}, element("thead", {}, head), element("tbody", {}, ...rows)),
            unlisted > 0 ? more : null, hasChance ? element("p", { class: "footnote" }, CHANCE_NOTE) : null,
            rows.length === 0 ? element("p", { class: "notice" }, "Nothing here matches the search.") : null);
        const stops = this.#stops();
        this.#setTabStop(stops.find(({ id }) => id === this.#tabStop) ?? stops[0]);
    }

    /** Chooses the first row, and takes the keyboard there. */
    chooseFirst() {
        const first = this.#stops().at(0);
        first?.focus();
        if (first?.getAttribute("aria-pressed") === "false") first.click();
    }

    /** What the arrow keys move through. */
    #stops() {
        return [...this.element.querySelectorAll("button")].filter((stop) => !stop.closest("thead"));
    }

    /** @param {EventTarget | null | undefined} target Tab stops only there, and so never scrolls the table */
    #setTabStop(target) {
        const stops = this.#stops();
        const chosen = stops.find((stop) => stop === target);
        if (!chosen) return;
        for (const stop of stops) stop.tabIndex = stop === chosen ? 0 : -1;
        this.#tabStop = chosen.id;
    }

    /** @param {CallTree} tree */
    #prepare(tree) {
        if (tree === this.#tree && addressValue("sort") === this.#order) return;
        if (tree !== this.#tree) this.#methods = sumMethods(tree);
        sortMethods(tree, this.#methods);
        this.#tree = tree;
        this.#order = addressValue("sort");
        this.#rowLimit = ROWS_AT_A_TIME;
        this.#tabStop = "";
        this.element.scrollTop = 0;
    }

    /** @param {number} step */
    #moveFocus(step) {
        const stops = this.#stops();
        stops[stops.findIndex((stop) => stop === document.activeElement) + step]?.focus();
    }
}
