import { type Figure, verdictsOf } from './figures.js';

const ROW = 22;
const TOP = 58;
const LABELS = 600;
const PLOT = 380;
/** The axis runs from 1/64 to 16 times. */
const [LOWEST, HIGHEST] = [-6, 4];

/** One bar for each ratio, on a logarithmic axis, with its target marked. */
export function drawChart(figures: Figure[]): string {
  const rows = figures.flatMap((figure) =>
    verdictsOf(figure).flatMap(({ side, ...verdict }) =>
      side ? [{ ...verdict, label: `${figure.work} ÷ ${side}` }] : [],
    ),
  );
  const [width, height] = [LABELS + PLOT + 110, TOP + rows.length * ROW + 12];
  const xOf = (ratio: number): number => {
    const power = Math.min(HIGHEST, Math.max(LOWEST, Math.log2(ratio)));
    return Math.round(LABELS + ((power - LOWEST) / (HIGHEST - LOWEST)) * PLOT);
  };

  const grid = [1 / 64, 1 / 16, 1 / 4, 1, 4, 16].flatMap((ratio) => [
    `<path d="M${xOf(ratio)} ${TOP - 4}V${height - 8}" stroke="${ratio === 1 ? '#555' : '#ddd'}"/>`,
    text(xOf(ratio), TOP - 10, ratio < 1 ? `1/${1 / ratio}` : `${ratio}×`, 'middle'),
  ]);
  const bars = rows.flatMap(({ label, value, atMost, isMet }, index) => {
    const y = TOP + index * ROW;
    const [left, right] = [Math.min(xOf(1), xOf(value)), Math.max(xOf(1), xOf(value))];
    return [
      text(LABELS - 14, y + 14, label, 'end'),
      `<rect x="${left}" y="${y + 4}" width="${Math.max(2, right - left)}" height="13" fill="${isMet ? '#2a7ab0' : '#d1495b'}"/>`,
      `<path d="M${xOf(atMost)} ${y + 1}v19" stroke="#000" stroke-width="2"/>`,
      text(LABELS + PLOT + 12, y + 14, `${value.toFixed(2)} ${isMet ? 'met' : 'missed'}`, 'start'),
    ];
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" font-family="sans-serif" font-size="12">`,
    `<rect width="${width}" height="${height}" fill="#fff"/>`,
    text(
      width / 2,
      20,
      "Evenkeel's median divided by the other side's. Further left is better; a black mark is the target.",
      'middle',
    ),
    ...grid,
    ...bars,
    '</svg>\n',
  ].join('\n');
}

function text(x: number, y: number, content: string, anchor: string): string {
  return `<text x="${x}" y="${y}" text-anchor="${anchor}">${content.replaceAll('&', '&amp;').replaceAll('<', '&lt;')}</text>`;
}
