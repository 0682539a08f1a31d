// Paints the timeline: one lane for each series, over a shared axis of time.
import { styleValue } from "../viewer/dom.js";
import { formatClock, formatDay, formatNumber, formatShare, formatValue } from "../viewer/units.js";
import { DAY, HOUR, MINUTE, SECOND } from "./ranges.js";

/**
 * @typedef {object} Lane
 * @property {string} series
 * @property {string} title
 * @property {string[]} types the profiles that explain it, best first
 * @property {(value: number) => string} format
 * @property {number} [notable] for a vital: the peak above which it is shown unasked
 * @property {string} [limit] the vital that bounds it
 */

export const LANE_HEIGHT = 34;
export const AXIS_HEIGHT = 22;
const LANE_HEADROOM = 6;
const LANE_COLOURS = 6;
const NEAR_LIMIT = 0.5;
const TICK_ROOM = 90;
const TICK_STEPS = [SECOND, 2 * SECOND, 5 * SECOND, 10 * SECOND, 30 * SECOND, MINUTE, 2 * MINUTE, 5 * MINUTE,
    10 * MINUTE, 30 * MINUTE, HOUR, 2 * HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 2 * DAY, 7 * DAY, 30 * DAY];

const timePerSecond = (/** @type {number} */ seconds) => `${formatValue(seconds * 1e9, "nanoseconds")}/s`;
const perSecond = (/** @type {number} */ count) => `${formatNumber(count)}/s`;
const inBytes = (/** @type {number} */ bytes) => formatValue(bytes, "bytes");
const bytesPerSecond = (/** @type {number} */ bytes) => `${inBytes(bytes)}/s`;
const WAIT_TYPES = ["await", "wall"];

/** @type {Lane[]} */
const PROFILE_LANES = [
    { series: "cpu_cores", title: "CPU", types: ["cpu"], format: (cores) => `${formatNumber(cores)} cores` },
    { series: "allocated_bytes_per_second", title: "Allocation", types: ["alloc"], format: bytesPerSecond },
    { series: "heap_bytes", title: "Heap", types: ["heap", "alloc"], format: inBytes },
    { series: "pause_seconds_per_second", title: "GC pauses", types: ["alloc"], format: timePerSecond },
    { series: "exceptions_per_second", title: "Exceptions", types: ["exceptions"], format: perSecond },
    { series: "lock_wait_seconds_per_second", title: "Lock waits", types: ["locks"], format: timePerSecond },
];

/** @type {Lane[]} */
const VITAL_LANES = [
    { series: "resident_bytes", title: "Memory", types: ["heap", "native", "alloc"], format: inBytes, notable: 0 },
    { series: "native_bytes", title: "Native", types: ["native"], format: inBytes },
    {
        series: "cgroup_memory_bytes", title: "Cgroup", types: ["heap", "native", "alloc"], format: inBytes,
        limit: "memory_limit_bytes",
    },
    { series: "large_allocated_bytes_per_second", title: "Large objects", types: ["alloc"], format: bytesPerSecond },
    { series: "induced_collections_per_second", title: "Induced GCs", types: ["cpu"], format: perSecond, notable: 0.5 },
    {
        series: "longest_pause_seconds", title: "Longest pause", types: ["alloc"], notable: 0.25,
        format: (seconds) => formatValue(seconds * 1e9, "nanoseconds"),
    },
    {
        series: "throttled_ratio", title: "Throttled", types: ["cpu"], notable: 0,
        format: (share) => formatShare(share, 1),
    },
    { series: "cpu_wait_seconds_per_second", title: "Core waits", types: ["cpu"], format: timePerSecond, notable: 1 },
    { series: "jit_seconds_per_second", title: "JIT", types: ["cpu"], format: timePerSecond },
    { series: "threads", title: "Threads", types: ["wall"], format: formatNumber, notable: 0 },
    { series: "pool_threads", title: "Pool threads", types: ["wall"], format: formatNumber },
    { series: "pool_queue_length", title: "Pool queue", types: ["wall"], format: formatNumber, notable: 2 },
    { series: "pool_starvations_per_second", title: "Starvation", types: ["wall"], format: perSecond, notable: 0 },
    { series: "descriptors", title: "Descriptors", types: [], format: formatNumber, limit: "descriptor_limit" },
    { series: "requests_per_second", title: "Requests", types: ["cpu"], format: perSecond, notable: 0 },
    { series: "request_errors_per_second", title: "Errors", types: ["exceptions"], format: perSecond, notable: 0 },
    { series: "requests_in_flight", title: "In flight", types: WAIT_TYPES, format: formatNumber, notable: 0 },
];

/** For a timeline's query. */
export const VITALS_WANTED = VITAL_LANES.flatMap(({ series, limit }) => (limit ? [series, limit] : [series])).join();

/**
 * @param {import("./api.js").TimelineData} data
 * @param {string} name
 */
export function valuesOf(data, name) {
    return data.series[name] ?? data.vitals?.[name] ?? [];
}

/**
 * The lanes of the profiles, and then those of the vitals that stand out; with `all`, of every vital that has a value.
 * @param {import("./api.js").TimelineData} data
 * @param {boolean} all
 */
export function lanesFor(data, all) {
    return [...PROFILE_LANES, ...VITAL_LANES.filter((lane) => {
        const peak = peakOf(valuesOf(data, lane.series));
        return peak !== null && (all || peak > (lane.notable ?? Infinity) || nearLimit(data, lane) !== null);
    })];
}

/**
 * @param {import("./api.js").TimelineData} data
 * @param {Lane} lane
 * @returns {number | null} the lane's limit, if it comes near enough for both to be drawn to one scale
 */
function nearLimit(data, { series, limit }) {
    const bound = limit ? peakOf(valuesOf(data, limit)) : null;
    return bound !== null && (peakOf(valuesOf(data, series)) ?? 0) >= NEAR_LIMIT * bound ? bound : null;
}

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
 * @param {Lane[]} lanes
 * @param {number} width
 */
export function paintLanes(context, data, lanes, width) {
    paintAxis(context, data, width, lanes.length * LANE_HEIGHT);
    lanes.forEach((lane, index) => {
        const floor = (index + 1) * LANE_HEIGHT - 1;
        const [values, limit] = [valuesOf(data, lane.series), nearLimit(data, lane)];
        const scale = (LANE_HEIGHT - LANE_HEADROOM) / (Math.max(peakOf(values) ?? 0, limit ?? 0) || 1);
        context.fillStyle = styleValue("--line");
        context.fillRect(0, floor, width, 1);
        context.fillStyle = context.strokeStyle = styleValue(`--lane-${index % LANE_COLOURS}`);
        paintSeries(context, values, width, { floor, scale });
        if (limit !== null) paintLimit(context, width, Math.round(floor - limit * scale));
    });
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {number} width
 * @param {number} y
 */
function paintLimit(context, width, y) {
    context.fillStyle = styleValue("--grew");
    for (let x = 0; x < width; x += 8) context.fillRect(x, y, 4, 1);
}

/**
 * An area under a line, broken where nothing was recorded.
 * @param {CanvasRenderingContext2D} context
 * @param {(number | null)[]} values
 * @param {number} width
 * @param {{floor: number, scale: number}} height
 */
function paintSeries(context, values, width, { floor, scale }) {
    const step = width / values.length;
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
 * @param {import("./api.js").TimelineData} data
 * @param {number} width
 * @param {number} top
 */
function paintAxis(context, { since_ms: since, until_ms: until }, width, top) {
    const scale = width / (until - since);
    const step = TICK_STEPS.find((size) => size * scale >= TICK_ROOM) ?? Math.ceil(TICK_ROOM / scale / DAY) * DAY;
    const zoneOffset = new Date(since).getTimezoneOffset() * MINUTE;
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
