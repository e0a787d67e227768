// Taking a view elsewhere: a link that keeps its meaning, and downloads.
import { request } from './api.js';
import { byId, element } from './dom.js';
import { pinnedRanges } from './load.js';
import { addNotice } from './messages.js';
import { linkTo, queryOf, readState } from './state.js';

/** @param {import('./load.js').View} view */
async function copyLink(view) {
  const link = linkTo(pinnedRanges(view));
  try {
    await navigator.clipboard.writeText(link);
    byId('copy-link').textContent = 'Copied';
    setTimeout(() => { byId('copy-link').textContent = 'Copy link'; }, 1500);
  } catch {
    // Browsers keep the clipboard from pages that came by plain HTTP from another host.
    prompt('Copy this link:', link);
  }
}

/**
 * Fetches the file itself, because a plain link cannot carry the token.
 * @param {import('./load.js').View} view @param {string} format
 */
async function download(view, format) {
  try {
    const response = await request('export', { ...queryOf({ ...readState(), ...pinnedRanges(view) }), format });
    const href = URL.createObjectURL(await response.blob());
    element('a', { href, download: `flamewell.${format}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch (error) {
    addNotice(`The download failed: ${error instanceof Error ? error.message : error}`);
  }
}

/** @param {import('./load.js').View} view */
export function offerSharing(view) {
  byId('copy-link').onclick = () => copyLink(view);
  for (const format of ['svg', 'folded']) {
    byId(`save-${format}`).hidden = Boolean(readState().base);
    byId(`save-${format}`).onclick = () => download(view, format);
  }
}
