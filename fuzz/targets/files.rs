//! Any bytes as a matrix and as a vector: Matrix Market, gzip, `.npy`, and the zip around an `.npz`.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    krylith_fuzz::with_file(bytes, |path| {
        krylith_fuzz::read_matrix(path, bytes.len());
        _ = krylith::io::read_vector(path);
    });
});
