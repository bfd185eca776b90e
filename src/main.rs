//! The `sakia` command.

/// Renders free large buffers on other threads than took them, which glibc's allocator answers with page faults and growth.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Long enough for the next render to reuse what one has freed. With the default, memory creeps up over a long export.
const PURGE_DELAY_MS: std::ffi::c_long = 100;

fn main() -> std::process::ExitCode {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, PURGE_DELAY_MS);
    sakia::run_cli()
}
