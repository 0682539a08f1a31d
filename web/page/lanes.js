// Paints the timeline: one lane for each series, over a shared axis of time.
import { styleValue } from "../viewer/dom.js";
import { formatClock, formatDay, formatNumber, formatValue } from "../viewer/units.js";
import { DAY, HOUR, MINUTE, SECOND } from "./ranges.js";

/**
 * @typedef {object} Lane
 * @property {string} series
 * @property {string} title
 * @property {string[]} types the profiles that explain it, best first
 * @property {(value: number) => string} format
 */

export const LANE_HEIGHT = 34;
export const AXIS_HEIGHT = 22;
const LANE_HEADROOM = 6;
const TICK_ROOM = 90;
const TICK_STEPS = [SECOND, 2 * SECOND, 5 * SECOND, 10 * SECOND, 30 * SECOND, MINUTE, 2 * MINUTE, 5 * MINUTE,
    10 * MINUTE, 30 * MINUTE, HOUR, 2 * HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 2 * DAY, 7 * DAY, 30 * DAY];

const timePerSecond = (/** @type {number} */ seconds) => `${formatValue(seconds * 1e9, "nanoseconds")}/s`;

/** @type {Lane[]} */
export const LANES = [
    { series: "cpu_cores", title: "CPU", types: ["cpu"], format: (cores) => `${formatNumber(cores)} cores` },
    {
        series: "allocated_bytes_per_second", title: "Allocation", types: ["alloc"],
        format: (bytes) => `${formatValue(bytes, "bytes")}/s`,
    },
    { series: "heap_bytes", title: "Heap", types: ["heap", "alloc"], format: (bytes) => formatValue(bytes, "bytes") },
    { series: "pause_seconds_per_second", title: "GC pauses", types: ["alloc"], format: timePerSecond },
    {
        series: "exceptions_per_second", title: "Exceptions", types: ["exceptions"],
        format: (throws) => `${formatNumber(throws)}/s`,
    },
    { series: "lock_wait_seconds_per_second", title: "Lock waits", types: ["locks"], format: timePerSecond },
];

/**
 * @param {(number | null)[]} values
 * @returns {number | null} null where nothing was recorded
 */
export function peakOf(values) {
    const recorded = values.filter((value) => value !== null);
    return recorded.length > 0 ? Math.max(...recorded) : null;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {import("./api.js").TimelineData} data
 * @param {number} width
 */
export function paintLanes(context, data, width) {
    paintAxis(context, data.since_ms, data.until_ms, width);
    LANES.forEach(({ series }, index) => {
        const floor = (index + 1) * LANE_HEIGHT;
        context.fillStyle = styleValue("--line");
        context.fillRect(0, floor - 1, width, 1);
        context.fillStyle = context.strokeStyle = styleValue(`--lane-${index}`);
        paintSeries(context, data.series[series], width, floor - 1);
    });
}

/**
 * An area under a line, broken where nothing was recorded.
 * @param {CanvasRenderingContext2D} context
 * @param {(number | null)[]} values
 * @param {number} width
 * @param {number} floor
 */
function paintSeries(context, values, width, floor) {
    const step = width / values.length;
    const scale = (LANE_HEIGHT - LANE_HEADROOM) / (peakOf(values) || 1);
    const [line, area] = [new Path2D(), new Path2D()];
    values.forEach((value, at) => {
        if (value === null) return;
        const [x, y] = [at * step, floor - value * scale];
        if ((values[at - 1] ?? null) === null) line.moveTo(x, y);
        line.lineTo(x + step / 2, y);
        if ((values[at + 1] ?? null) === null) line.lineTo(x + step, y);
        area.rect(x, y, step, floor - y);
    });
    context.globalAlpha = 0.22;
    context.fill(area);
    context.globalAlpha = 1;
    context.lineWidth = 1.25;
    context.lineJoin = "round";
    context.stroke(line);
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {number} since
 * @param {number} until
 * @param {number} width
 */
function paintAxis(context, since, until, width) {
    const scale = width / (until - since);
    const step = TICK_STEPS.find((size) => size * scale >= TICK_ROOM) ?? Math.ceil(TICK_ROOM / scale / DAY) * DAY;
    const zoneOffset = new Date(since).getTimezoneOffset() * MINUTE;
    const top = LANES.length * LANE_HEIGHT;
    context.font = `11px ${styleValue("--sans")}`;
    context.textAlign = "center";
    for (let time = Math.ceil((since - zoneOffset) / step) * step + zoneOffset; time < until; time += step) {
        const x = Math.round((time - since) * scale);
        if (x < TICK_ROOM / 3 || x > width - TICK_ROOM / 3) continue;
        context.fillStyle = styleValue("--hover");
        context.fillRect(x, 0, 1, top);
        context.fillStyle = styleValue("--muted");
        const isMidnight = (time - zoneOffset) % DAY === 0;
        const clock = formatClock(time, step < MINUTE ? "medium" : "short");
        context.fillText(isMidnight ? formatDay(time + 12 * HOUR) : clock, x, top + 15);
    }
}
