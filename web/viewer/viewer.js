// Shows one profile as the address asks: toolbar, summary, warnings, table and flame graphs.
import { addressValue, changeAddress, onAddressChange } from "./address.js";
import { invertedRoot, methodRoot, topDownRoot } from "./branch.js";
import { CallTree, ROOT_NODE } from "./call_tree.js";
import { button, element, fill } from "./dom.js";
import { FlameGraph } from "./flame_graph.js";
import { MethodTable, chooseMethod } from "./method_table.js";
import { legend } from "./palette.js";
import { SourceLines } from "./source_lines.js";
import { isDark, onThemeChange } from "./theme.js";
import { Toolbar, isOn } from "./toolbar.js";
import { formatChange, formatGrowth, formatNumber, formatRange, formatShare, formatValue } from "./units.js";

/** @typedef {import("./call_tree.js").Profile} Profile */

/**
 * Returns a function that keeps its last result for as long as its arguments stay the same.
 * @template {unknown[]} Arguments
 * @template Result
 * @param {(...parameters: Arguments) => Result} compute
 * @returns {(...parameters: Arguments) => Result}
 */
function remembering(compute) {
    /** @type {{parameters: Arguments, result: Result} | undefined} */
    let last;
    return (...parameters) => {
        if (!last?.parameters.every((value, at) => value === parameters[at])) {
            last = { parameters, result: compute(...parameters) };
        }
        return last.result;
    };
}

/**
 * @param {CallTree} tree
 * @param {string} search
 */
function findMatches(tree, search) {
    const wanted = search.trim().toLowerCase();
    if (!wanted) return null;
    return Uint8Array.from(tree.frames, ({ name, module }, id) =>
        Number(id !== tree.frame[ROOT_NODE] && `${name}\n${module}`.toLowerCase().includes(wanted)));
}

/**
 * @param {Profile} profile
 * @param {CallTree} tree
 */
function summaryOf(profile, tree) {
    const { start_ms, end_ms, source, unattributed_bytes, remarks, base, base_scale = 1 } = profile;
    const hasTime = (/** @type {Profile} */ one) => one.end_ms > (tree.words.isSnapshot ? 0 : one.start_ms);
    const [total, baseTotal] = [tree.total[ROOT_NODE], tree.baseTotal[ROOT_NODE]];
    const counted = tree.unit === "nanoseconds" || tree.unit === "bytes" ? "" : ` ${tree.unit}`;
    const parts = [element("strong", { id: "total" }, formatValue(total, tree.unit) + counted)];
    if (hasTime(profile)) parts.push(element("span", {}, formatRange(start_ms, end_ms)));
    if (base) {
        const change = `${formatChange(total - baseTotal, tree.unit)} (${formatGrowth(total, baseTotal)})`;
        const scaled = base_scale === 1 ? "" : `, scaled ×${formatNumber(base_scale)} to the same length`;
        const against = hasTime(base) ? formatRange(base.start_ms, base.end_ms) : "an empty baseline";
        parts.push(element("span", {}, element("b", { class: total > baseTotal ? "grew" : "shrank" }, change),
            ` against ${against}${scaled}`));
    }
    if (unattributed_bytes > 0) {
        const rest = formatValue(unattributed_bytes, "bytes");
        parts.push(element("span", {}, `${rest} more was allocated before profiling began`));
    }
    if (source) parts.push(element("span", {}, `source: ${source}`));
    const allRemarks = [...remarks, ...(base?.remarks ?? []).map((remark) => `Baseline: ${remark}`)];
    return [...parts, ...allRemarks.map((remark) => element("span", { class: "remark" }, remark))];
}

/** @param {Profile} profile */
function warningsOf({ warnings, base }) {
    const ofBase = base?.warnings.filter((warning) => !warnings.includes(warning)) ?? [];
    return [...warnings, ...ofBase.map((warning) => `Baseline: ${warning}`)].map((text) => element("li", {}, text));
}

export class Viewer {
    #toolbar = new Toolbar();
    #summary = element("div", { id: "summary" });
    #warnings = element("ul", { id: "warnings", "aria-label": "Warnings" });
    #table = new MethodTable();
    #caption = element("div", { id: "caption" });
    #flame = new FlameGraph("flame", "Flame graph", { zoomKey: "zoom" });
    #callers = new FlameGraph("callers", "Callers", { zoomKey: "callers", growsUp: true });
    #callees = new FlameGraph("callees", "Callees", { zoomKey: "callees" });
    #lines = new SourceLines();
    #callersHeading = element("h3");
    #calleesHeading = element("h3");
    #sandwich = element("div", { class: "sandwich" }, this.#lines.element,
        this.#callersHeading, element("div", { class: "upward" }, this.#callers.element),
        this.#calleesHeading, this.#callees.element);
    #panes = element("div", { class: "panes" }, this.#table.element,
        element("div", { class: "panel graphs" }, this.#caption, this.#flame.element, this.#sandwich));
    #empty = element("p", { id: "empty", class: "panel notice" });
    element = element("section", { id: "viewer", "aria-label": "Profile", hidden: "" },
        this.#toolbar.element, this.#summary, this.#warnings, this.#panes, this.#empty);

    /** @type {{types: string[], profile: Profile} | null} */
    #shown = null;
    #treeOf = remembering(
        (/** @type {Profile} */ profile, /** @type {boolean} */ byCount, /** @type {boolean} */ ownCodeOnly) =>
            new CallTree(profile, { byCount, ownCodeOnly }));
    #matchesOf = remembering(findMatches);
    #topDownOf = remembering(topDownRoot);
    #invertedOf = remembering(invertedRoot);
    #callersOf = remembering(methodRoot);
    #calleesOf = remembering(methodRoot);

    constructor() {
        onAddressChange(() => this.#render());
        onThemeChange(() => this.#render());
    }

    /**
     * @param {string[]} types to offer; choosing one changes `type` in the address, and the caller then shows it
     * @param {Profile} profile
     */
    show(types, profile) {
        this.#shown = { types, profile };
        this.element.hidden = false;
        this.#render();
    }

    #render() {
        if (!this.#shown) return;
        const { types, profile } = this.#shown;
        const tree = this.#treeOf(profile, isOn("count"), isOn("mine"));
        this.#toolbar.show(types, profile);
        fill(this.#summary, ...summaryOf(profile, tree));
        fill(this.#warnings, ...warningsOf(profile));
        this.#panes.hidden = tree.total[ROOT_NODE] + tree.baseTotal[ROOT_NODE] === 0;
        this.#empty.hidden = !this.#panes.hidden;
        fill(this.#empty, `${profile.type_titles[profile.type]}: ${tree.words.empty}.`);
        if (!this.#panes.hidden) this.#renderPanes(profile, tree);
    }

    /**
     * @param {Profile} profile
     * @param {CallTree} tree
     */
    #renderPanes(profile, tree) {
        const matches = this.#matchesOf(tree, addressValue("search"));
        const methodId = tree.findFrame(addressValue("method"), addressValue("module"));
        const hadFocus = this.#flame.element.parentElement?.contains(document.activeElement);
        this.#table.show(tree, matches, methodId);
        this.#flame.element.hidden = methodId !== undefined;
        this.#sandwich.hidden = methodId === undefined;
        this.#renderCaption(tree, matches, methodId);
        if (methodId === undefined) {
            this.#flame.show(isOn("inverted") ? this.#invertedOf(tree) : this.#topDownOf(tree), matches);
        } else {
            const whole = tree.totalUnder(Uint8Array.from(tree.frames, (_, id) => Number(id === methodId)));
            this.#lines.show(profile, tree.frames[methodId], { unit: tree.unit, byCount: isOn("count"), whole });
            fill(this.#callersHeading, tree.words.callers);
            fill(this.#calleesHeading, tree.words.callees);
            this.#callers.show(this.#callersOf(tree, methodId, true), matches);
            this.#callees.show(this.#calleesOf(tree, methodId, false), matches);
        }
        const focusIsLost = document.activeElement === document.body || document.activeElement?.closest("[hidden]");
        const graph = methodId === undefined ? this.#flame : this.#callees;
        if (hadFocus && focusIsLost) graph.element.focus({ preventScroll: true });
    }

    /**
     * @param {CallTree} tree
     * @param {Uint8Array | null} matches
     * @param {number | undefined} methodId
     */
    #renderCaption(tree, matches, methodId) {
        const whole = isOn("inverted") ? tree.words.invertedGraph : tree.words.graph;
        const matched = matches && `${formatShare(tree.totalUnder(matches), tree.total[ROOT_NODE])} matches`;
        const unzoom = addressValue("zoom") ?
            button({ id: "unzoom" }, () => changeAddress({ zoom: "" }), "Reset zoom") : null;
        fill(this.#caption, element("h2", {}, methodId === undefined ? whole : tree.frames[methodId].name),
            methodId === undefined ? unzoom : button({ id: "unchoose" }, () => chooseMethod(null), "Whole profile"),
            matched ? element("output", { id: "matched" }, matched) : null,
            element("span", { class: "spacer" }), legend(tree, isDark()));
    }
}
