// The timeline's lanes, and which of them are worth showing.
import { formatNumber, formatShare, formatValue } from "../viewer/units.js";

/**
 * @typedef {import("./api.js").TimelineData} TimelineData
 *
 * @typedef {object} Lane
 * @property {string} series
 * @property {string} title
 * @property {(value: number) => string} format
 * @property {string[]} types the profiles that explain it, best first
 * @property {boolean} [isLevel] it is explained by what keeps growing
 * @property {string} [limit] the vital that bounds it
 * @property {"always" | "if room"} [shown] though it does not stand out, unless it is all zeros
 * @property {number} [peak] it stands out with a peak above this,
 * @property {number} [rise] or with one that is this much above its median and half as high again,
 * @property {string[]} [kinds] or beside a finding of these kinds
 */

const MOST_LANES = 8;
const NEAR_LIMIT = 0.5;
const NOTABLE_RISE = 1.5;
/** Claims to a place. A lane that stands out by itself has one between the last two. */
const CLAIMS = { always: 4, finding: 3, limit: 2, "if room": 1 };

const inTime = (/** @type {number} */ seconds) => formatValue(seconds * 1e9, "nanoseconds");
const timePerSecond = (/** @type {number} */ seconds) => `${inTime(seconds)}/s`;
const perSecond = (/** @type {number} */ count) => `${formatNumber(count)}/s`;
const inCores = (/** @type {number} */ cores) => `${formatNumber(cores)} cores`;
const inBytes = (/** @type {number} */ bytes) => formatValue(bytes, "bytes");
const bytesPerSecond = (/** @type {number} */ bytes) => `${inBytes(bytes)}/s`;
const inPercent = (/** @type {number} */ share) => formatShare(share, 1);

/**
 * @param {string} series
 * @param {string} title
 * @param {Lane["format"]} format
 * @param {string[]} types
 * @param {Partial<Lane>} rest
 * @returns {Lane}
 */
function laneOf(series, title, format, types, rest = {}) {
    return { series, title, format, types, ...rest };
}

const PROFILE_LANES = [
    laneOf("cpu_cores", "CPU", inCores, ["cpu"], { shown: "always" }),
    laneOf("allocated_bytes_per_second", "Allocation", bytesPerSecond, ["alloc"],
        { shown: "if room", rise: 100e6, kinds: ["gc"] }),
    laneOf("heap_bytes", "Heap", inBytes, ["heap", "alloc"],
        { shown: "if room", rise: 20e6, kinds: ["managed-leak", "native-leak"], isLevel: true }),
    laneOf("pause_seconds_per_second", "GC pauses", timePerSecond, ["alloc"], { peak: 0.02, kinds: ["gc"] }),
    laneOf("exceptions_per_second", "Exceptions", perSecond, ["exceptions"],
        { shown: "if room", peak: 5, kinds: ["exceptions"] }),
    laneOf("lock_wait_seconds_per_second", "Lock waits", timePerSecond, ["locks"],
        { peak: 0.05, kinds: ["contention", "deadlock"] }),
];

const MEMORY_TYPES = ["heap", "native", "alloc"];
const VITAL_LANES = [
    laneOf("resident_bytes", "Memory", inBytes, MEMORY_TYPES, { shown: "always", isLevel: true }),
    laneOf("native_bytes", "Native", inBytes, ["native"], { rise: 50e6, kinds: ["native-leak"], isLevel: true }),
    laneOf("cgroup_memory_bytes", "Cgroup", inBytes, MEMORY_TYPES, { limit: "memory_limit_bytes", isLevel: true }),
    laneOf("large_allocated_bytes_per_second", "Large objects", bytesPerSecond, ["alloc"], { rise: 50e6 }),
    laneOf("induced_collections_per_second", "Induced GCs", perSecond, ["cpu"], { peak: 0.5 }),
    laneOf("longest_pause_seconds", "Longest pause", inTime, ["alloc"], { peak: 0.5 }),
    laneOf("throttled_ratio", "Throttled", inPercent, ["cpu"], { peak: 0.02, kinds: ["throttled"] }),
    laneOf("cpu_wait_seconds_per_second", "Core waits", timePerSecond, ["cpu"], { peak: 2 }),
    laneOf("jit_seconds_per_second", "JIT", timePerSecond, ["cpu"]),
    laneOf("threads", "Threads", formatNumber, ["wall"], { rise: 20, kinds: ["starvation", "deadlock"] }),
    laneOf("pool_threads", "Pool threads", formatNumber, ["wall"]),
    laneOf("pool_queue_length", "Pool queue", formatNumber, ["wall"], { peak: 10, kinds: ["starvation"] }),
    laneOf("pool_starvations_per_second", "Starvation", perSecond, ["wall"], { peak: 1 }),
    laneOf("descriptors", "Descriptors", formatNumber, [], { rise: 200, limit: "descriptor_limit" }),
    laneOf("requests_per_second", "Requests", perSecond, ["cpu"], { shown: "always" }),
    laneOf("request_errors_per_second", "Errors", perSecond, ["exceptions"], { shown: "if room", peak: 0.5 }),
    laneOf("requests_in_flight", "In flight", formatNumber, ["await", "wall"],
        { rise: 10, kinds: ["slow-requests", "stuck-requests"] }),
];

const ALL_LANES = [...PROFILE_LANES, ...VITAL_LANES];

/** For a timeline's query. */
export const VITALS_WANTED = VITAL_LANES.flatMap(({ series, limit }) => (limit ? [series, limit] : [series])).join();

/** @param {Lane} lane its number stays the same whichever others are shown */
export function laneNumber(lane) {
    return ALL_LANES.indexOf(lane);
}

/**
 * @param {TimelineData} data
 * @param {string} name
 */
export function valuesOf(data, name) {
    return data.series[name] ?? data.vitals?.[name] ?? [];
}

/**
 * CPU, and every other lane that has a value.
 * @param {TimelineData} data
 */
export function recordedLanes(data) {
    return ALL_LANES.filter((lane, at) => at === 0 || peakOf(valuesOf(data, lane.series)) !== null);
}

/**
 * @param {TimelineData} data
 * @param {Lane} lane
 * @param {string[]} kinds
 * @returns {number} as in CLAIMS; 0 for none
 */
function claimOf(data, lane, kinds) {
    const values = valuesOf(data, lane.series).filter((value) => value !== null).sort((a, b) => a - b);
    const [median = 0, peak = 0] = [values.at(values.length >> 1), values.at(-1)];
    if (peak <= 0) return lane === ALL_LANES[0] ? CLAIMS.always : 0;
    const rise = peak > NOTABLE_RISE * median ? peak - median : 0;
    const excess = Math.max(peak / (lane.peak ?? Infinity), rise / (lane.rise ?? Infinity));
    return Math.max(lane.shown ? CLAIMS[lane.shown] : 0, excess > 1 ? CLAIMS.limit - 1 / excess : 0,
        nearLimit(data, lane) === null ? 0 : CLAIMS.limit,
        kinds.some((kind) => lane.kinds?.includes(kind)) ? CLAIMS.finding : 0);
}

/**
 * The few lanes that tell the most, in their usual order.
 * @param {TimelineData} data
 * @param {string[]} kinds of the findings
 */
export function tellingLanes(data, kinds) {
    const best = ALL_LANES.map((lane) => ({ lane, claim: claimOf(data, lane, kinds) })).filter(({ claim }) => claim > 0)
        .sort((a, b) => b.claim - a.claim).slice(0, MOST_LANES);
    return ALL_LANES.filter((lane) => best.some((one) => one.lane === lane));
}

/**
 * @param {TimelineData} data
 * @param {Lane} lane
 * @returns {number | null} the lane's limit, if it comes near enough for both to be drawn to one scale
 */
export function nearLimit(data, { series, limit }) {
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
