// Shows one profile as the address asks: toolbar, summary, warnings, table and flame graphs.
import { addressValue, changeAddress, isOn, onAddressChange } from "./address.js";
import { invertedRoot, methodRoot, topDownRoot } from "./branch.js";
import { CallTree, ROOT_NODE } from "./call_tree.js";
import { button, element, fill } from "./dom.js";
import { FlameGraph } from "./flame_graph.js";
import { MethodTable, chooseMethod } from "./method_table.js";
import { legend } from "./palette.js";
import { hasCount, shownPart } from "./parts.js";
import { SourceLines } from "./source_lines.js";
import { summaryOf, warningsOf } from "./summary.js";
import { isDark, onThemeChange } from "./theme.js";
import { Toolbar } from "./toolbar.js";
import { formatShare } from "./units.js";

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
 * @param {CallTree} tree
 * @param {Uint8Array} matches
 */
function matchedText(tree, matches) {
    const share = formatShare(tree.totalUnder(matches), tree.total[ROOT_NODE]);
    const baseShare = formatShare(tree.totalUnder(matches, tree.baseSelf), tree.baseTotal[ROOT_NODE]);
    return tree.compared ? `${share} matches, and ${baseShare} of the baseline` : `${share} matches`;
}

export class Viewer {
    #toolbar = new Toolbar(() => this.#table.chooseFirst());
    #summary = element("div", { id: "summary" });
    #warnings = element("ul", { id: "warnings", "aria-label": "Warnings" });
    #table = new MethodTable();
    #caption = element("div", { id: "caption" });
    #absent = element("p", { id: "absent", class: "footnote" });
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
        element("div", { class: "panel graphs" }, this.#caption, this.#absent, this.#flame.element, this.#sandwich));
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

    hide() {
        this.#shown = null;
        this.element.hidden = true;
    }

    #render() {
        if (!this.#shown) return;
        const { types, profile: whole } = this.#shown;
        const profile = shownPart(whole);
        const tree = this.#treeOf(profile, isOn("count") && hasCount(profile), isOn("mine"));
        this.#toolbar.show(types, whole);
        fill(this.#summary, ...summaryOf(whole, profile, tree));
        fill(this.#warnings, ...warningsOf(whole, profile));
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
        this.#absent.hidden = methodId !== undefined || !addressValue("method");
        const place = isOn("mine") ? "among your methods here" : "in this profile";
        fill(this.#absent, `${addressValue("method")} is not ${place}, so this is the whole graph.`);
        if (methodId === undefined) {
            this.#flame.show(isOn("inverted") ? this.#invertedOf(tree) : this.#topDownOf(tree), matches);
        } else {
            const whole = tree.totalUnder(Uint8Array.from(tree.frames, (_, id) => Number(id === methodId)));
            const byCount = isOn("count") && hasCount(profile);
            this.#lines.show(profile, tree.frames[methodId], { unit: tree.unit, byCount, whole });
            fill(this.#callersHeading, tree.words.callers);
            fill(this.#calleesHeading, tree.words.callees);
            this.#callers.show(this.#callersOf(tree, methodId, true), matches);
            this.#callees.show(this.#calleesOf(tree, methodId, false), matches);
        }
        this.#renderCaption(tree, matches, methodId);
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
        const zoomKeys = methodId === undefined ? ["zoom"] : ["callers", "callees"];
        const unzoom = () => changeAddress(Object.fromEntries(zoomKeys.map((key) => [key, ""])));
        const zoomed = methodId === undefined ? this.#flame.zoomedFrame : null;
        fill(this.#caption, element("h2", {}, methodId === undefined ? whole : tree.frames[methodId].name),
            zoomKeys.some(addressValue) ? button({ id: "unzoom" }, unzoom, "Reset zoom") : null,
            zoomed && button({ id: "choose", title: zoomed.name }, () => chooseMethod(zoomed), "Details"),
            methodId === undefined ? null : button({ id: "unchoose" }, () => chooseMethod(null), "Whole profile"),
            matches && element("output", { id: "matched" }, matchedText(tree, matches)),
            legend(tree, isDark()));
    }
}
