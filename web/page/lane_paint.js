// Paints the timeline: one lane for each series, over a shared axis of time.
import { styleValue } from "../viewer/dom.js";
import { formatClock, formatDay } from "../viewer/units.js";
import { laneNumber, nearLimit, peakOf, valuesOf } from "./lanes.js";
import { DAY, HOUR, MINUTE, SECOND } from "./ranges.js";

export const LANE_HEIGHT = 30;
export const AXIS_HEIGHT = 22;
const LANE_HEADROOM = 5;
const LANE_COLOURS = 6;
const TICK_ROOM = 90;
const TICK_STEPS = [SECOND, 2 * SECOND, 5 * SECOND, 10 * SECOND, 30 * SECOND, MINUTE, 2 * MINUTE, 5 * MINUTE,
    10 * MINUTE, 30 * MINUTE, HOUR, 2 * HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 2 * DAY, 7 * DAY, 30 * DAY];

/**
 * @param {CanvasRenderingContext2D} context
 * @param {import("./api.js").TimelineData} data
 * @param {import("./lanes.js").Lane[]} lanes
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
        context.fillStyle = context.strokeStyle = styleValue(`--lane-${laneNumber(lane) % LANE_COLOURS}`);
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
