// The timeline, on which the pointer or the keyboard picks a range and a baseline.
import { addressValue, changeAddress, onAddressChange } from "../viewer/address.js";
import { button, element, fill, handleKey, onWidthChange, resetCanvas } from "../viewer/dom.js";
import { onThemeChange } from "../viewer/theme.js";
import { hideTooltip, showTooltip } from "../viewer/tooltip.js";
import { formatClock, formatDay } from "../viewer/units.js";
import { AXIS_HEIGHT, LANE_HEIGHT, lanesFor, paintLanes, peakOf, valuesOf } from "./lanes.js";
import { SECOND, addressRange, rangeKeys } from "./ranges.js";

/**
 * @typedef {import("./ranges.js").TimeRange} TimeRange
 * @typedef {"" | "base_"} BandRole
 */

const SHORTEST_DRAG = 3;
const KEY_STEPS = 20;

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
    element = element("div", { id: "timeline" }, this.#labels, this.#plot);

    /** @type {import("./api.js").TimelineData} */
    #data = { since_ms: 0, until_ms: 1, series: {} };
    #lanes = lanesFor(this.#data, false);
    /** @type {{role: BandRole, x: number, time: number, types: string[]} | null} */
    #drag = null;
    /** @type {string[]} the profile types that the service has */
    types = [];

    constructor() {
        this.#plot.addEventListener("pointerdown", (event) => this.#startDrag(event));
        this.#plot.addEventListener("pointermove", (event) => this.#onPointerMove(event));
        this.#plot.addEventListener("pointerup", (event) => this.#endDrag(event));
        this.#plot.addEventListener("lostpointercapture", () => this.#dropDrag());
        this.#plot.addEventListener("pointerleave", () => this.#hideCrosshair());
        this.#plot.addEventListener("keydown", (event) => handleKey(event, {
            ArrowLeft: () => this.#nudge(-1, event.shiftKey),
            ArrowRight: () => this.#nudge(1, event.shiftKey),
        }));
        onWidthChange(this.#plot, () => this.#draw());
        onThemeChange(() => this.#draw());
        onAddressChange(() => this.show(this.#data));
    }

    get isDragging() {
        return this.#drag !== null;
    }

    /** @param {import("./api.js").TimelineData} data */
    show(data) {
        this.#data = data;
        const all = addressValue("lanes") === "all";
        this.#lanes = lanesFor(data, all);
        const hasMore = lanesFor(data, true).length > lanesFor(data, false).length;
        const more = button({ id: "all-lanes" }, () => changeAddress({ lanes: all ? "" : "all" }),
            all ? "Fewer vitals" : "All vitals");
        fill(this.#labels, ...this.#lanes.map(({ series, title, format }) => {
            const peak = peakOf(valuesOf(data, series));
            return element("div", {}, title, element("small", {}, peak === null ? "no data" : `max ${format(peak)}`));
        }), hasMore ? more : null);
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
        this.#drag = { role, x: event.clientX, time: this.#timeAt(event), types: lane?.types ?? [] };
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
        const time = this.#timeAt(event);
        const fraction = this.#fractionAt(time);
        this.#crosshair.hidden = false;
        this.#crosshair.style.left = `${100 * fraction}%`;
        showTooltip(event.clientX, event.clientY, `${formatDay(time)}, ${formatClock(time)}`, "",
            this.#lanes.map(({ series, title, format }) => {
                const values = valuesOf(this.#data, series);
                const value = values[Math.min(Math.floor(fraction * values.length), values.length - 1)] ?? null;
                return [title, value === null ? "–" : format(value)];
            }));
    }

    /** @param {PointerEvent} event a drag picks a range; it and a click also pick the lane's profile type */
    #endDrag(event) {
        if (!this.#drag) return;
        const { role, types } = this.#drag;
        const range = this.#draggedRange(event);
        const type = role === "" ? types.find((name) => this.types.includes(name)) : undefined;
        changeAddress({ ...(range && rangeKeys(role, range)), ...(type && { type }), zoom: "" });
        this.#hideCrosshair();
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
        changeAddress(rangeKeys(editedRole(), next), { replace: range !== null });
    }
}
