// Numbers and times as a person reads them.

/** @type {Record<string, [size: number, name: string][] | undefined>} */
const UNIT_STEPS = {
    nanoseconds: [[1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]],
    bytes: [[1e12, "TB"], [1e9, "GB"], [1e6, "MB"], [1e3, "kB"], [1, "B"]],
};

/**
 * Three significant digits, or all of those before the point.
 * @param {number} value
 */
export function formatNumber(value) {
    if (Math.abs(value) >= 99.95 || Number.isInteger(value)) return Math.round(value).toLocaleString("en-US");
    return Math.abs(value) < 0.001 ? "0" : value.toPrecision(Math.abs(value) < 1 ? 2 : 3);
}

/**
 * @param {number} value
 * @param {string} unit "nanoseconds", "bytes", "bytes/h", or anything else for a count
 * @returns {string}
 */
export function formatValue(value, unit) {
    if (unit === "bytes/h") return value === 0 ? "0" : `${formatValue(value, "bytes")}/h`;
    const steps = UNIT_STEPS[unit];
    if (!steps || value === 0) return formatNumber(value);
    const [size, name] = steps.find(([least]) => Math.abs(value) >= least) ?? steps[steps.length - 1];
    return `${formatNumber(value / size)} ${name}`;
}

/**
 * @param {number} change
 * @param {string} unit
 */
export function formatChange(change, unit) {
    const size = formatValue(Math.abs(change), unit);
    return size === "0" ? size : `${change > 0 ? "+" : "−"}${size}`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function formatShare(part, whole) {
    const percent = whole > 0 ? (100 * part) / whole : 0;
    return percent > 0 && percent < 0.05 ? "<0.1%" : `${percent.toFixed(1)}%`;
}

/**
 * @param {number} value
 * @param {number} base
 */
export function formatGrowth(value, base) {
    if (base === 0) return value === 0 ? "no change" : "new";
    if (value === 0) return "gone";
    if (value >= 2 * base) return `×${formatNumber(value / base)}`;
    return `${value < base ? "−" : "+"}${Math.round((100 * Math.abs(value - base)) / base)}%`;
}

/** @param {number} time in Unix milliseconds, as are all times here */
export function formatDay(time) {
    return new Date(time).toLocaleDateString("en-US", { month: "short", day: "numeric" });
}

/**
 * @param {number} time
 * @param {"short" | "medium"} timeStyle without or with seconds
 */
export function formatClock(time, timeStyle = "medium") {
    return new Date(time).toLocaleTimeString("en-GB", { timeStyle });
}

/** @param {number} time */
export function formatMoment(time) {
    return `${formatDay(time)}, ${formatClock(time)}`;
}

/**
 * @param {number} since
 * @param {number} until
 */
export function formatRange(since, until) {
    if (formatMoment(until) === formatMoment(since)) return formatMoment(since);
    const end = formatDay(until) === formatDay(since) ? formatClock(until) : formatMoment(until);
    return `${formatMoment(since)} – ${end}`;
}
