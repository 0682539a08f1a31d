// Lays a flame graph out and paints it.
import { styleValue } from "./dom.js";
import { splitName } from "./frames.js";
import { changeColour, frameColour } from "./palette.js";
import { isDark } from "./theme.js";

/**
 * @typedef {import("./branch.js").Branch} Branch
 *
 * @typedef {object} Box
 * @property {Branch | null} branch null stands for all the siblings that are too narrow to draw
 * @property {number} x
 * @property {number} width
 */

export const FLAME_ROW_HEIGHT = 20;
const NARROWEST_BOX = 1.5;
const LABEL_MARGIN = 4;
const SHORTEST_LABEL = 3;

/**
 * The boxes of each row, from left to right, with `zoomed` and its ancestors across the whole width.
 * @param {Branch} zoomed
 * @param {number} width
 * @returns {Box[][]}
 */
export function layOutFlame(zoomed, width) {
    /** @type {Box[][]} */
    const rows = zoomed.lineage.map((branch) => [{ branch, x: 0, width }]);
    for (;;) {
        const row = rows[rows.length - 1].flatMap((box) => childBoxes(box, width / zoomed.weight));
        if (row.length === 0) return rows;
        rows.push(row);
    }
}

/**
 * @param {Box} parent
 * @param {number} scale pixels per unit of weight
 */
function childBoxes({ branch, x }, scale) {
    /** @type {Box[]} */
    const boxes = [];
    let leftOver = 0;
    for (const child of branch?.children ?? []) {
        const width = child.weight * scale;
        if (width < NARROWEST_BOX) {
            leftOver += width;
            continue;
        }
        boxes.push({ branch: child, x, width });
        x += width;
    }
    if (leftOver >= NARROWEST_BOX) boxes.push({ branch: null, x, width: leftOver });
    return boxes;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Box[][]} rows
 * @param {(row: number) => number} topOfRow
 * @param {Branch} zoomed
 * @param {Uint8Array | null} matches by frame, during a search
 */
export function paintFlame(context, rows, topOfRow, zoomed, matches) {
    const dark = isDark();
    const [textColour, matchColour, restColour] = ["--text", "--match", "--line"].map(styleValue);
    const zoomedRow = zoomed.lineage.length - 1;
    context.font = `12px ${styleValue("--sans")}`;
    context.textBaseline = "middle";
    rows.forEach((row, index) => {
        const y = topOfRow(index);
        for (const { branch, x, width } of row) {
            const matched = branch && matches?.[branch.frameId];
            context.globalAlpha = !matched && (matches || index < zoomedRow) ? 0.45 : 1;
            context.fillStyle = !branch ? restColour : matched ? matchColour : branchColour(branch, dark);
            context.fillRect(x, y, width - (width > 4 ? 1 : 0.5), FLAME_ROW_HEIGHT - 1);
            if (!branch) continue;
            const label = fitLabel(context, branch, width - 2 * LABEL_MARGIN);
            if (!label) continue;
            context.globalAlpha = Math.sqrt(context.globalAlpha);
            context.fillStyle = textColour;
            context.fillText(label, x + LABEL_MARGIN, y + FLAME_ROW_HEIGHT / 2);
        }
    });
}

/**
 * @param {Branch} branch
 * @param {boolean} dark
 */
function branchColour(branch, dark) {
    return branch.walk.tree.compared ? changeColour(branch.value, branch.base, dark) : frameColour(branch.frame, dark);
}

/**
 * The whole name, else the type and method, else as much of the method as fits.
 * @param {CanvasRenderingContext2D} context
 * @param {Branch} branch
 * @param {number} room in pixels
 */
function fitLabel(context, { frame }, room) {
    if (room < 8 * SHORTEST_LABEL) return "";
    const whole = [frame.name, splitName(frame, 2)[1]].find((text) => context.measureText(text).width <= room);
    if (whole) return whole;
    const [, rest] = splitName(frame, 1);
    let label = rest;
    for (let width = context.measureText(label).width; width > room; width = context.measureText(label).width) {
        const letters = Math.floor(((label.length - 1) * room) / width) - 1;
        if (letters < SHORTEST_LABEL) return "";
        label = `${rest.slice(0, letters).replace(/[\ud800-\udbff]$/, "")}…`;
    }
    return label;
}
