// The first import of the CLI, since only what is loaded afterwards gains.
import Module from 'node:module';

// Node 22 and later keep compiled code, which is much of a short command's time.
(Module as { enableCompileCache?(): void }).enableCompileCache?.();
