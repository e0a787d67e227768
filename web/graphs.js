// Turns an answer into a graph: a tree, and what its boxes mean.
import { changeColor, frameColor, kindLabel, kindLegend } from './colors.js';
import { amount, change, percent, rate } from './format.js';
import { Tree } from './tree.js';

/**
 * @typedef {object} Graph
 * @property {Tree} tree
 * @property {(node: number) => string} color
 * @property {(node: number) => boolean} isGone
 * @property {(node: number) => string} note follows the name where the box has room
 * @property {(node: number) => import('./tooltip.js').Tip} tip
 * @property {(nodes: number[]) => string} shareOf
 * @property {() => [string, string][]} legend labels and their colours
 */

/** @param {Tree} tree @param {number} node */
function heading(tree, node) {
  const frame = tree.frameOf(node);
  const remark = frame.kind === 'pruned' ? 'small callees that a rollup folded together' : tree.cut[node] && node ? 'zoom in for more' : '';
  return { title: frame.name, subtitle: [kindLabel(frame), frame.image, remark].filter(Boolean).join(' · ') };
}

/** @param {number[]} totals @param {number[]} nodes */
function shareOf(totals, nodes) {
  return percent(nodes.reduce((sum, node) => sum + totals[node], 0) / totals[0]);
}

/** @param {FlameAnswer} answer @returns {Graph} */
export function profileGraph({ frames, nodes, unit }) {
  const tree = new Tree(frames, nodes, nodes.total);
  const describe = (/** @type {number} */ value) => `${amount(value, unit)} · ${percent(value / nodes.total[0])}`;
  return {
    tree,
    color: (node) => frameColor(tree.frameOf(node)),
    isGone: () => false,
    note: (node) => shareOf(nodes.total, [node]),
    tip: (node) => ({
      ...heading(tree, node),
      facts: [['Total', describe(nodes.total[node])], ['Self', describe(nodes.self[node])]],
    }),
    shareOf: (matched) => shareOf(nodes.total, matched),
    legend: () => kindLegend(frames),
  };
}

/** A change smaller than this part of the whole is drawn paler, since few samples make it. */
const FULL_COLOR_SHARE = 0.02;

/**
 * The seconds or runs that a side's amounts are divided by.
 * @param {DiffAnswer} answer @param {'base' | 'new'} side
 */
function divisorOf(answer, side) {
  if (!answer.rate_per) return 1;
  return answer[side][answer.rate_per === 'second' ? 'seconds' : 'runs'];
}

/**
 * A box is as wide as both sides together, so that code which vanished keeps its place.
 * @param {DiffAnswer} answer @param {boolean} absolute compare amounts per second or per run, not shares
 * @returns {Graph}
 */
export function diffGraph(answer, absolute) {
  const { frames, nodes } = answer.tree;
  const divisors = { base: divisorOf(answer, 'base'), new: divisorOf(answer, 'new') };
  const before = nodes.base_total.map((value) => value / (absolute ? divisors.base : answer.base.total));
  const after = nodes.total.map((value) => value / (absolute ? divisors.new : answer.new.total));
  const tree = new Tree(frames, nodes, before.map((value, node) => value + after[node]));

  /** @param {number} total @param {number} self @param {'base' | 'new'} side */
  const describe = (total, self, side) => [
    percent(total / answer[side].total), rate(total / divisors[side], answer), `self ${percent(self / answer[side].total)}`,
  ].join(' · ');
  return {
    tree,
    color(node) {
      if (tree.frameOf(node).significant === false) return changeColor(0);
      const delta = after[node] - before[node];
      const weight = Math.min(1, Math.sqrt(Math.abs(delta) / (FULL_COLOR_SHARE * Math.max(before[0], after[0]))));
      return changeColor(weight * delta / Math.max(before[node], after[node]));
    },
    isGone: (node) => after[node] === 0,
    note: (node) => change(before[node], after[node]).replace(/^0%$/, ''),
    tip: (node) => ({
      ...heading(tree, node),
      facts: [
        ['Before', describe(nodes.base_total[node], nodes.base_self[node], 'base')],
        ['After', describe(nodes.total[node], nodes.self[node], 'new')],
        [absolute ? 'Absolute' : 'Share', change(before[node], after[node]) + (tree.frameOf(node).significant === false ? ', not significant' : '')],
      ],
    }),
    shareOf: (matched) => `${shareOf(nodes.base_total, matched)} → ${shareOf(nodes.total, matched)}`,
    legend: () => [['Less', changeColor(-0.8)], [answer.verdict ? 'Same or noise' : 'Same', changeColor(0)], ['More', changeColor(0.8)]],
  };
}
