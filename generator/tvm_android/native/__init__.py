"""The native libraries: toolchains, the runtime, the plan and linking."""
