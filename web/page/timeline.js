// The timeline, on which the pointer or the keyboard picks a range and a baseline.
import { addressValue, changeAddress, onAddressChange } from "../viewer/address.js";
import { button, element, handleKey, onWidthChange, refill, resetCanvas } from "../viewer/dom.js";
import { onThemeChange } from "../viewer/theme.js";
import { hideTooltip, showTooltip } from "../viewer/tooltip.js";
import { formatMoment } from "../viewer/units.js";
import { AXIS_HEIGHT, LANE_HEIGHT, paintLanes } from "./lane_paint.js";
import { peakOf, recordedLanes, tellingLanes, valuesOf } from "./lanes.js";
import { MarkStrip, captureMarks } from "./marks.js";
import { SECOND, addressRange, overlap, rangeKeys, recordedRanges } from "./ranges.js";

/**
 * @typedef {import("./ranges.js").TimeRange} TimeRange
 * @typedef {import("./lanes.js").Lane} Lane
 * @typedef {"" | "base_"} BandRole
 */

const SHORTEST_DRAG = 3;
const KEY_STEPS = 20;
/** @type {import("./api.js").TimelineData} */
const NO_TIMELINE = { since_ms: 0, until_ms: 1, series: {}, recorded: {} };

/**
 * Which of the two ranges a drag or a key changes.
 * @returns {BandRole}
 */
export function editedRole() {
    return addressValue("edit") === "base" ? "base_" : "";
}

export class Timeline {
    #labels = element("div", { class: "lane-labels" });
    #canvas = element("canvas");
    #bands = {
        "": element("div", { id: "band", class: "band", hidden: "" }),
        base_: element("div", { id: "base-band", class: "band base", hidden: "" }),
    };
    #crosshair = element("div", { class: "crosshair", hidden: "" });
    #plot = element("div", {
        id: "plot", tabindex: "0", role: "application",
        "aria-label": "Timeline. Left and right arrows move the range, and with Shift resize it.",
    }, this.#canvas, this.#bands.base_, this.#bands[""], this.#crosshair);
    #findings = new MarkStrip("finding-marks", "Findings");
    #captures = new MarkStrip("capture-marks", "Captures");
    element = element("div", { id: "timeline" }, this.#findings.element, this.#captures.element,
        element("div", { class: "lanes" }, this.#labels, this.#plot));

    #data = NO_TIMELINE;
    /** @type {import("./marks.js").Mark[]} */
    #findingMarks = [];
    /** @type {Lane[]} */
    #lanes = [];
    /** @type {{role: BandRole, x: number, time: number, lane: Lane | undefined} | null} */
    #drag = null;

    constructor() {
        this.#plot.addEventListener("pointerdown", (event) => this.#startDrag(event));
        this.#plot.addEventListener("pointermove", (event) => this.#onPointerMove(event));
        this.#plot.addEventListener("pointerup", (event) => this.#endDrag(event));
        this.#plot.addEventListener("lostpointercapture", () => this.#dropDrag());
        this.#plot.addEventListener("pointerleave", (event) => {
            if (event.pointerType !== "touch") this.#hideCrosshair();
        });
        this.#plot.addEventListener("keydown", (event) => handleKey(event, {
            ArrowLeft: () => this.#nudge(-1, event.shiftKey),
            ArrowRight: () => this.#nudge(1, event.shiftKey),
        }));
        onWidthChange(this.#plot, () => this.#draw());
        onThemeChange(() => this.#draw());
        onAddressChange(() => this.show(this.#data));
    }

    get data() {
        return this.#data;
    }

    /** @param {import("./marks.js").Mark[]} marks */
    markFindings(marks) {
        this.#findingMarks = marks;
        this.show(this.#data);
    }

    /** @param {import("./api.js").TimelineData | null} given */
    show(given) {
        const data = this.#data = given ?? NO_TIMELINE;
        const view = { since: data.since_ms, until: data.until_ms };
        this.#findings.show(this.#findingMarks, view);
        this.#captures.show(captureMarks(data), view);

        const kinds = this.#findingMarks.filter((mark) => overlap(mark, view) > 0).map(({ kind }) => kind);
        const [all, few] = [recordedLanes(data), tellingLanes(data, kinds)];
        const showsAll = addressValue("lanes") === "all";
        this.#lanes = showsAll ? all : few;
        const more = button({ id: "all-lanes" }, () => changeAddress({ lanes: showsAll ? "" : "all" }),
            showsAll ? "Fewer lanes" : `All ${all.length} lanes`);
        refill(this.#labels, ...this.#lanes.map(({ series, title, format }) => {
            const peak = peakOf(valuesOf(data, series));
            return element("div", {}, title, element("small", {}, peak === null ? "no data" : `max ${format(peak)}`));
        }), all.length > few.length ? more : null);
        this.#draw();
    }

    #draw() {
        const width = this.#plot.clientWidth;
        if (width === 0) return;
        const context = resetCanvas(this.#canvas, width, this.#lanes.length * LANE_HEIGHT + AXIS_HEIGHT);
        paintLanes(context, this.#data, this.#lanes, width);
        this.#placeBands();
    }

    /** @param {number} time */
    #fractionAt(time) {
        return Math.min(Math.max((time - this.#data.since_ms) / (this.#data.until_ms - this.#data.since_ms), 0), 1);
    }

    /** @param {PointerEvent} event */
    #timeAt(event) {
        const { left, width } = this.#plot.getBoundingClientRect();
        const fraction = Math.min(Math.max((event.clientX - left) / width, 0), 1);
        return this.#data.since_ms + fraction * (this.#data.until_ms - this.#data.since_ms);
    }

    #placeBands() {
        this.#placeBand("", addressRange(""));
        this.#placeBand("base_", addressRange("base_"));
    }

    /**
     * @param {BandRole} role
     * @param {TimeRange | null} range
     */
    #placeBand(role, range) {
        const band = this.#bands[role];
        const [left, right] = range ? [this.#fractionAt(range.since), this.#fractionAt(range.until)] : [0, 0];
        band.hidden = left === right;
        Object.assign(band.style, { left: `${100 * left}%`, width: `${100 * (right - left)}%` });
    }

    /** @param {PointerEvent} event */
    #startDrag(event) {
        if (event.button !== 0) return;
        const lane = this.#lanes.at(Math.floor((event.clientY - this.#plot.getBoundingClientRect().top) / LANE_HEIGHT));
        const role = event.shiftKey ? "base_" : editedRole();
        this.#drag = { role, x: event.clientX, time: this.#timeAt(event), lane };
        this.#plot.setPointerCapture(event.pointerId);
    }

    /**
     * @param {PointerEvent} event
     * @returns {TimeRange | null} null until the pointer has moved
     */
    #draggedRange(event) {
        if (!this.#drag || Math.abs(event.clientX - this.#drag.x) < SHORTEST_DRAG) return null;
        const times = [this.#drag.time, this.#timeAt(event)];
        return { since: Math.min(...times), until: Math.max(...times) };
    }

    /** @param {PointerEvent} event */
    #onPointerMove(event) {
        const range = this.#draggedRange(event);
        if (this.#drag && range) this.#placeBand(this.#drag.role, range);
        this.#describeMoment(event);
    }

    /** @param {PointerEvent} event */
    #describeMoment(event) {
        const time = this.#timeAt(event);
        const fraction = this.#fractionAt(time);
        this.#crosshair.hidden = false;
        this.#crosshair.style.left = `${100 * fraction}%`;
        showTooltip(event.clientX, event.clientY, formatMoment(time), "",
            this.#lanes.map(({ series, title, format }) => {
                const values = valuesOf(this.#data, series);
                const value = values[Math.min(Math.floor(fraction * values.length), values.length - 1)] ?? null;
                return [title, value === null ? "–" : format(value)];
            }));
    }

    /** @param {PointerEvent} event a drag picks a range; it and a click also pick the lane's profile type */
    #endDrag(event) {
        if (!this.#drag) return;
        const { role, lane } = this.#drag;
        const range = this.#draggedRange(event);
        if (!range && event.pointerType === "touch") return this.#describeMoment(event);
        const profile = role === "" && lane ? this.#profileKeys(lane, range ?? addressRange("")) : null;
        changeAddress({ ...(range && { ...rangeKeys(role, range), finding: "" }), ...profile, zoom: "" });
        this.#hideCrosshair();
    }

    /**
     * The best of a lane's types that was recorded in the range.
     * @param {Lane} lane
     * @param {TimeRange | null} range
     */
    #profileKeys({ types, isLevel }, range) {
        const type = types.find((name) =>
            recordedRanges(this.#data, name).some((recorded) => !range || overlap(recorded, range) > 0));
        return type ? { type, growth: isLevel ? "1" : "" } : null;
    }

    #dropDrag() {
        this.#drag = null;
        this.#placeBands();
    }

    #hideCrosshair() {
        this.#crosshair.hidden = true;
        hideTooltip();
    }

    /**
     * Moves or resizes the edited range by a step. The first key makes one at the right edge.
     * @param {number} direction
     * @param {boolean} resize
     */
    #nudge(direction, resize) {
        const { since_ms: first, until_ms: last } = this.#data;
        const step = Math.ceil((last - first) / KEY_STEPS / SECOND) * SECOND;
        const range = addressRange(editedRole());
        let next = { since: last - step, until: last };
        if (range && resize) {
            next = { ...range, until: Math.min(Math.max(range.until + direction * step, range.since + SECOND), last) };
        } else if (range) {
            const shift = Math.min(Math.max(direction * step, first - range.since), last - range.until);
            next = { since: range.since + shift, until: range.until + shift };
        }
        changeAddress({ ...rangeKeys(editedRole(), next), finding: "" }, { replace: range !== null });
    }
}
