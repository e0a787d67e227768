// The graph with its tools: search, zoom, legend and the basis of a diff. None of it needs the server.
import { matchColor } from './colors.js';
import { byId, darkScheme, element } from './dom.js';
import { FlameView } from './flame.js';
import { diffGraph, profileGraph } from './graphs.js';
import { navigate, readState } from './state.js';
import { markSearchedRow } from './table.js';

/** @param {[string, string]} entry a label and its colour */
function legendItem([label, color]) {
  const swatch = element('span', { className: 'swatch' });
  swatch.style.background = color;
  return element('li', {}, swatch, label);
}

export class Explorer {
  #flame = new FlameView((zoom) => navigate({ zoom }));
  #search = byId('search', HTMLInputElement);
  /** @type {{answer: FlameAnswer | DiffAnswer, absolute: boolean, graph: import('./graphs.js').Graph} | null} */
  #shown = null;

  constructor() {
    // One search is one step for Back, however many keys it took.
    this.#search.oninput = () => navigate({ search: this.#search.value }, { replace: Boolean(readState().search) });
    byId('unzoom').onclick = () => navigate({ zoom: '' });
    byId('basis-share').onclick = () => navigate({ basis: '' });
    byId('basis-rate').onclick = () => navigate({ basis: 'rate' });
    darkScheme.addEventListener('change', () => this.update());
  }

  /** @param {FlameAnswer | DiffAnswer} answer */
  show(answer) {
    const absolute = readState().basis === 'rate';
    this.#shown = { answer, absolute, graph: 'tree' in answer ? diffGraph(answer, absolute) : profileGraph(answer) };
    this.update();
  }

  /** Follows the words of the URL that need no new answer. */
  update() {
    if (!this.#shown) return;
    const { search, zoom, basis } = readState();
    const { answer, absolute, graph } = this.#shown;
    if (absolute !== (basis === 'rate')) {
      this.show(answer);
      return;
    }
    const root = graph.tree.find(zoom);
    const found = search ? graph.tree.search(search) : null;
    const hit = found?.outermost.length ? found : null;
    if (this.#search.value !== search) this.#search.value = search;
    byId('matched').textContent = hit ? `${graph.shareOf(hit.outermost)} matched` : found ? 'No match' : '';
    byId('unzoom').hidden = root === 0;
    byId('basis').hidden = !('tree' in answer);
    byId('basis-share').ariaPressed = String(!absolute);
    byId('basis-rate').ariaPressed = String(absolute);
    byId('legend').replaceChildren(...hit ? [legendItem(['Match', matchColor()])] : graph.legend().map(legendItem));
    if (!hit && 'tree' in answer) byId('legend').append(element('li', {}, element('s', {}, 'Gone')));
    markSearchedRow(search);
    this.#flame.show(graph, root, hit?.frames ?? null);
  }
}
