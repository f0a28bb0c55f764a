//! Hands the library's log records to a C callback.

use std::ffi::{c_char, c_void};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use krylith::logging::{ITERATION, KERNEL, PHASE, SOLVE};
use log::{Level, LevelFilter, Metadata, Record};

use crate::status::{c_string, guard, Failure, KrylithStatus};

/// How much a log line matters.
#[repr(C)]
pub enum KrylithLogLevel {
    /// A fallback to another device or method.
    Warning = 0,
    /// The outcome of a solve.
    Info = 1,
    /// Residuals and times.
    Debug = 2,
}

/// Receives one line of UTF-8, without a newline, which is valid until it returns.
pub type KrylithLogCallback =
    Option<unsafe extern "C" fn(level: KrylithLogLevel, message: *const c_char, context: *mut c_void)>;

/// Each step of verbosity adds the next of these.
const TARGETS: [&str; 4] = [SOLVE, ITERATION, PHASE, KERNEL];

struct Sink {
    callback: KrylithLogCallback,
    context: *mut c_void,
}

// SAFETY: whoever sets a callback promises that any thread may call it with its context.
unsafe impl Send for Sink {}

struct Logger {
    sink: Mutex<Sink>,
    verbosity: AtomicUsize,
}

static LOGGER: Logger =
    Logger { sink: Mutex::new(Sink { callback: None, context: std::ptr::null_mut() }), verbosity: AtomicUsize::new(0) };

/// Sends the log of all solvers to `callback`, or nowhere if it is null. Warnings always come;
/// `verbosity` adds each solve (1), each iteration (2), phase times (3) and GPU kernel times (4).
///
/// # Safety
/// Any thread may call `callback` with `context`, one at a time, until another is set. It must not
/// throw, jump out, solve or set a callback.
#[no_mangle]
pub unsafe extern "C" fn krylith_set_log_callback(
    callback: KrylithLogCallback,
    context: *mut c_void,
    verbosity: u32,
) -> KrylithStatus {
    static IS_INSTALLED: OnceLock<bool> = OnceLock::new();
    guard(|| {
        if !IS_INSTALLED.get_or_init(|| log::set_logger(&LOGGER).is_ok()) {
            return Err(Failure::input("other Rust code in this program has set the logger"));
        }
        *LOGGER.sink.lock().unwrap_or_else(PoisonError::into_inner) = Sink { callback, context };
        LOGGER.verbosity.store(verbosity as usize, Ordering::Relaxed);
        log::set_max_level(match (callback, verbosity) {
            (None, _) => LevelFilter::Off,
            (_, 0) => LevelFilter::Warn,
            _ => LevelFilter::Trace,
        });
        Ok(())
    })
}

impl log::Log for Logger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        let step = TARGETS.iter().position(|&target| target == metadata.target());
        step.is_some_and(|step| metadata.level() <= Level::Warn || step < self.verbosity.load(Ordering::Relaxed))
    }

    fn log(&self, record: &Record) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let level = match record.level() {
            Level::Error | Level::Warn => KrylithLogLevel::Warning,
            Level::Info => KrylithLogLevel::Info,
            Level::Debug | Level::Trace => KrylithLogLevel::Debug,
        };
        let message = c_string(&record.args().to_string());
        let sink = self.sink.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(callback) = sink.callback {
            // SAFETY: the lock keeps calls apart and the callback set, and the message outlives the call.
            unsafe { callback(level, message.as_ptr(), sink.context) };
        }
    }

    fn flush(&self) {}
}
