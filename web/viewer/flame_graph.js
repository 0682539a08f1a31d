// A flame graph that answers to the pointer and the keyboard.
import { addressValue, changeAddress } from "./address.js";
import { ROOT_NODE } from "./call_tree.js";
import { element, handleKey, onWidthChange, resetCanvas } from "./dom.js";
import { FLAME_ROW_HEIGHT, layOutFlame, paintFlame } from "./flame_paint.js";
import { chooseMethod } from "./method_table.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { formatChange, formatGrowth, formatShare, formatValue } from "./units.js";

/**
 * @typedef {import("./branch.js").Branch} Branch
 * @typedef {{branch: Branch, row: number, x: number, width: number}} Place
 */

export class FlameGraph {
    #canvas = element("canvas");
    #outline = element("div", { class: "outline", hidden: "" });
    /** @type {Branch | null} */
    #root = null;
    /** @type {Uint8Array | null} */
    #matches = null;
    /** @type {import("./flame_paint.js").Box[][]} */
    #rows = [];
    /** @type {Branch | null} where the keyboard is */
    #cursor = null;
    #isTouched = false;
    #drawnWidth = 0;
    #zoomKey;
    #growsUp;

    /**
     * @param {string} id
     * @param {string} label
     * @param {{zoomKey: string, growsUp?: boolean}} options `zoomKey` names its zoom in the address
     */
    constructor(id, label, { zoomKey, growsUp = false }) {
        this.#zoomKey = zoomKey;
        this.#growsUp = growsUp;
        const help = `${label}. Arrow keys move, Enter zooms, C shows callers and callees.`;
        this.element = element("div", { id, class: "flame", tabindex: "0", role: "application", "aria-label": help },
            this.#canvas, this.#outline);
        this.element.addEventListener("pointermove", (event) =>
            this.#point(this.#placeAt(event), event.clientX, event.clientY));
        this.element.addEventListener("pointerleave", ({ pointerType }) => {
            if (pointerType !== "touch") this.#point(null);
        });
        this.element.addEventListener("pointerdown", ({ pointerType }) => {
            this.#isTouched = pointerType === "touch";
        });
        this.element.addEventListener("blur", () => this.#point(null));
        this.element.addEventListener("click", (event) => this.#onClick(event));
        this.element.addEventListener("keydown", (event) => this.#onKey(event));
        onWidthChange(this.element, () => {
            if (this.element.clientWidth !== this.#drawnWidth) this.#draw();
        });
    }

    /**
     * @param {Branch} root
     * @param {Uint8Array | null} matches
     */
    show(root, matches) {
        this.#root = root;
        this.#matches = matches;
        this.#draw();
    }

    /** The frame that is zoomed to; null for the root. */
    get zoomedFrame() {
        const zoomed = this.#root?.follow(addressValue(this.#zoomKey));
        return zoomed?.parent ? zoomed.frame : null;
    }

    #draw() {
        const width = this.#drawnWidth = this.element.clientWidth;
        if (!this.#root || width === 0) return;
        const zoomed = this.#root.follow(addressValue(this.#zoomKey));
        this.#rows = layOutFlame(zoomed, width);
        const context = resetCanvas(this.#canvas, width, this.#rows.length * FLAME_ROW_HEIGHT);
        paintFlame(context, this.#rows, (row) => this.#flip(row) * FLAME_ROW_HEIGHT, zoomed, this.#matches);
        if (!this.#placeOf(this.#cursor)) this.#cursor = zoomed;
        this.#point(null);
    }

    /**
     * Turns a row counted from the root into one counted from the top, and back.
     * @param {number} row
     */
    #flip(row) {
        return this.#growsUp ? this.#rows.length - 1 - row : row;
    }

    /**
     * @param {MouseEvent} event
     * @returns {Place | null}
     */
    #placeAt(event) {
        const { left, top } = this.#canvas.getBoundingClientRect();
        const row = this.#flip(Math.floor((event.clientY - top) / FLAME_ROW_HEIGHT));
        const at = event.clientX - left;
        const box = this.#rows[row]?.find(({ x, width }) => at >= x && at < x + width);
        return box?.branch ? { ...box, branch: box.branch, row } : null;
    }

    /**
     * @param {Branch | null | undefined} branch
     * @returns {Place | null} null where it is not drawn
     */
    #placeOf(branch) {
        if (!branch) return null;
        const row = branch.lineage.length - 1;
        const box = this.#rows[row]?.find((candidate) => candidate.branch === branch);
        return box ? { ...box, branch, row } : null;
    }

    /**
     * Outlines and describes a box.
     * @param {Place | null} place
     * @param {number} [pointerX] without it, the description goes beside the box
     * @param {number} [pointerY]
     */
    #point(place, pointerX, pointerY) {
        this.#outline.hidden = !place;
        if (!place) return hideTooltip();
        const top = this.#flip(place.row) * FLAME_ROW_HEIGHT;
        Object.assign(this.#outline.style, { left: `${place.x}px`, top: `${top}px`, width: `${place.width}px` });
        if (pointerX === undefined) this.#outline.scrollIntoView({ block: "nearest" });
        const { left, bottom } = this.#outline.getBoundingClientRect();
        const { name, module } = place.branch.frame;
        showTooltip(pointerX ?? left, pointerY ?? bottom, name, module, branchFacts(place.branch));
    }

    /** @param {Branch | null | undefined} branch */
    #moveCursor(branch) {
        if (this.#placeOf(branch)) this.#cursor = branch ?? null;
        this.#point(this.#placeOf(this.#cursor));
    }

    /** @param {MouseEvent} event */
    #onClick(event) {
        const branch = this.#placeAt(event)?.branch;
        if (!branch) return;
        this.#cursor = branch;
        if (event.shiftKey) return chooseMethod(branch.frame);
        changeAddress({ [this.#zoomKey]: branch.path });
        if (this.#isTouched) this.#point(this.#placeOf(branch)); // a finger cannot hover
    }

    /** @param {KeyboardEvent} event */
    #onKey(event) {
        const place = this.#placeOf(this.#cursor);
        if (!place) return;
        const { branch } = place;
        const row = this.#rows[place.row].map((box) => box.branch).filter((drawn) => drawn !== null);
        const towardsRoot = () => this.#moveCursor(branch.parent);
        const awayFromRoot = () => this.#moveCursor(branch.children.find((child) => this.#placeOf(child)));
        handleKey(event, {
            ArrowUp: this.#growsUp ? awayFromRoot : towardsRoot,
            ArrowDown: this.#growsUp ? towardsRoot : awayFromRoot,
            ArrowLeft: () => this.#moveCursor(row[row.indexOf(branch) - 1]),
            ArrowRight: () => this.#moveCursor(row[row.indexOf(branch) + 1]),
            Enter: () => {
                changeAddress({ [this.#zoomKey]: branch.path });
                this.#moveCursor(branch);
            },
            c: () => chooseMethod(branch.frame),
        });
    }
}

/**
 * @param {Branch} branch
 * @returns {[string, string][]}
 */
function branchFacts({ walk: { tree, towardsCallers }, value, base, children }) {
    const describe = (/** @type {number} */ part, whole = tree.total[ROOT_NODE]) =>
        `${formatValue(part, tree.unit)} (${formatShare(part, whole)})`;
    if (tree.compared) {
        const doubt = tree.mayBeChance(value, base) ? ", which may be chance" : "";
        return [[tree.words.total, describe(value)], ["Baseline", describe(base, tree.baseTotal[ROOT_NODE])],
            ["Change", `${formatChange(value - base, tree.unit)} (${formatGrowth(value, base)}${doubt})`]];
    }
    if (towardsCallers) return [["Through here", describe(value)]];
    const callees = children.filter((child) => child.frame.kind !== "object");
    const self = callees.reduce((rest, child) => rest - child.value, value);
    return [[tree.words.total, describe(value)], [tree.words.self, describe(self)]];
}
