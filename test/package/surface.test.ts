import { readFileSync } from 'node:fs';

import ts from 'typescript';
import { expect, test } from 'vitest';

import { packagePath } from '../../sandbox/paths.js';

const { exports } = JSON.parse(readFileSync(packagePath('package.json'), 'utf8'));
const entries = Object.entries<string>(exports).map(([path, file]) => [
  `evenkeel${path.slice(1)}`,
  packagePath(file.replace(/js$/, 'd.ts')),
]);
const program = ts.createProgram(
  entries.map(([, file]) => file),
  { module: ts.ModuleKind.NodeNext, types: [], noLib: true },
);
const checker = program.getTypeChecker();
const printer = ts.createPrinter({ removeComments: true });

const resolved = (symbol: ts.Symbol) =>
  symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
const statementsOf = (symbol: ts.Symbol) =>
  (resolved(symbol).declarations ?? [])
    .map((node) => (ts.isVariableDeclaration(node) ? node.parent.parent : node))
    .filter(
      (node) => node.parent && ts.isSourceFile(node.parent) && node.parent.fileName.startsWith(packagePath('dist')),
    );
const print = (node: ts.Node) =>
  printer
    .printNode(ts.EmitHint.Unspecified, node, node.getSourceFile())
    .replace(/^(export )?(declare )?/, '')
    .replace(/import\("[^"]+"\)\./g, '');

// After a deliberate change, run `npm run test:package -- surface -u`, and commit the file for review.
test('the public declarations are those that api/surface.txt lists', async () => {
  const seen = new Set<ts.Node>();
  const sections = entries.map(([name, file]) => {
    const symbols = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file)));
    const declarations = symbols
      .toSorted((left, right) => (left.name < right.name ? -1 : 1))
      .flatMap((symbol) => {
        const statements = statementsOf(symbol).filter((node) => !seen.has(node));
        statements.forEach((node) => seen.add(node));
        return statements.length > 0 ? statements.map(print) : `export { ${symbol.name} };`;
      });
    return [`// ${name}: ${symbols.length} names`, ...declarations].join('\n');
  });

  // A Set's iteration reaches what is added meanwhile, so this follows references to any depth.
  const exported = seen.size;
  const follow = (node: ts.Node) => {
    const symbol = ts.isIdentifier(node) && checker.getSymbolAtLocation(node);
    if (symbol) statementsOf(symbol).forEach((statement) => seen.add(statement));
    node.forEachChild(follow);
  };
  for (const statement of seen) follow(statement);
  const reached = [...seen].slice(exported).map(print).sort();

  const report = [...sections, ['// Not exported, but part of a declaration above', ...reached].join('\n')].join(
    '\n\n',
  );
  await expect(`${report}\n`).toMatchFileSnapshot(packagePath('api', 'surface.txt'));
});
