// npm runs this before it packs the package, which is also how it installs one from a git URL.
import { execSync } from 'node:child_process';

// It runs after `npm ci` in a checkout as well, where each script builds what it needs.
if (process.env.npm_command !== 'ci') execSync('npm run --silent build', { stdio: ['ignore', 2, 2] });
