import { defineConfig } from "vitest/config";

// The timeouts only end a hang. No test depends on them.
export default defineConfig({ test: { testTimeout: 60_000, hookTimeout: 60_000, unstubEnvs: true } });
