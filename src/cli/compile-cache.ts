// This must be the CLI's first import, since only modules loaded afterwards are cached.
import Module from 'node:module';

// Node 22 and later keep compiled code, which is much of a short command's time.
(Module as { enableCompileCache?(): void }).enableCompileCache?.();
