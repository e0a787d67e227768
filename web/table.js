// The ranked table beside the graph. A row searches the graph for its function.
import { byId, element } from './dom.js';
import { amount, change, percent, rate } from './format.js';
import { navigate, readState } from './state.js';
import { exactPattern } from './tree.js';

/** @typedef {{name: string, note: string, hint: string, bar: number, cells: string[], trend?: string}} Row */

const table = byId('table');

/** @param {Row} row */
function rowElement({ name, note, hint, bar, cells, trend = '' }) {
  const value = exactPattern(name);
  const row = element('tr', { title: `${name}\n${hint}` },
    element('td', {}, element('button', { value }, name, element('small', {}, note))),
    ...cells.map((text, index) => element('td', { className: index === cells.length - 1 ? trend : '' }, text)));
  row.style.setProperty('--bar', `${bar * 100}%`);
  row.onclick = () => navigate({ search: readState().search === value ? '' : value, zoom: '' });
  return row;
}

/** @param {string[]} headings @param {Row[]} rows */
function show(headings, rows) {
  const focused = table.querySelector('button:focus')?.getAttribute('value');
  table.replaceChildren(
    element('thead', {}, element('tr', {}, ...headings.map((text) => element('th', { scope: 'col' }, text)))),
    element('tbody', {}, ...rows.map(rowElement)),
  );
  [...table.querySelectorAll('button')].find((button) => button.value === focused)?.focus();
}

/** @param {ReportAnswer} report */
export function showFunctions({ rows, total, unit }) {
  show(['Top functions', 'Self', 'Total'], rows.map((row) => ({
    name: row.name,
    note: row.name.startsWith(`[${row.image}+`) ? '' : row.image ?? '',
    hint: `Self ${amount(row.self, unit)}, total ${amount(row.total, unit)}`,
    bar: row.self / total,
    cells: [percent(row.self / total), percent(row.total / total)],
  })));
}

/** Each row is shown in the terms of its strongest change, as the server ranked it. @param {DiffAnswer} diff */
export function showChanges(diff) {
  show(['Largest changes', 'Change'], diff.rows.map((row) => {
    const shares = [row.base_share, row.new_share];
    const rates = [row.base_rate ?? row.base, row.new_rate ?? row.new];
    const [before, after] = row.basis === 'share' ? shares : rates;
    const texts = { share: shares.map(percent), rate: rates.map((value) => rate(value, diff)) };
    return {
      name: row.name,
      note: `${texts[row.basis].join(' → ')}${row.measure === 'total' ? ', with callees' : ''}${row.significant === false ? ', not significant' : ''}`,
      hint: `${texts.share.join(' → ')}, ${texts.rate.join(' → ')}`,
      bar: 0,
      cells: [change(before, after)],
      trend: row.significant === false ? '' : after > before ? 'more' : after < before ? 'less' : '',
    };
  }));
}

/** @param {string} search */
export function markSearchedRow(search) {
  for (const button of table.querySelectorAll('button')) button.ariaPressed = String(button.value === search);
}
