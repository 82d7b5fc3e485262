//! `printf` in kernels. As on a GPU, the host's C library formats each conversion.

use std::ffi::{CStr, CString};
use std::sync::atomic::{AtomicBool, Ordering};

use warpline_machine::Fault;
use warpline_system::files;
use warpline_system::sync::Mutex;

use super::{read, read_string};

/// Widths and precisions are cut to this, so that a stray argument cannot exhaust memory.
const WIDEST: i32 = 1 << 16;

/// What kernels have printed since the last synchronisation, when it appears.
#[derive(Default)]
pub struct Output {
    held: AtomicBool,
    text: Mutex<Vec<u8>>,
}

impl Output {
    /// Holds `text` back, unless more than `capacity` bytes are held. A GPU would drop the oldest instead.
    pub fn append(&self, text: &[u8], capacity: u64) {
        let mut held = self.text.lock();
        held.extend_from_slice(text);
        self.held.store(true, Ordering::Release);
        if held.len() as u64 > capacity {
            files::write_c_stdout(&std::mem::take(&mut *held));
        }
    }

    pub fn flush(&self) {
        if self.held.load(Ordering::Acquire) {
            let mut held = self.text.lock();
            files::write_c_stdout(&std::mem::take(&mut *held));
            self.held.store(false, Ordering::Release);
        }
    }
}

/// The variable arguments of a call: packed in memory, each aligned to its size.
struct Arguments {
    address: u64,
    count: i32,
}

impl Arguments {
    fn next<const SIZE: usize>(&mut self) -> Result<[u8; SIZE], Fault> {
        let address = self.address.wrapping_add(self.address.wrapping_neg() % SIZE as u64);
        (self.address, self.count) = (address.wrapping_add(SIZE as u64), self.count + 1);
        read(address)
    }
}

enum Value<'a> {
    Int(i32),
    Long(i64),
    Double(f64),
    Text(&'a CStr),
}

/// Formats a call, and returns the text with the number of arguments that it used.
pub fn format(mut rest: &[u8], arguments: u64) -> Result<(Vec<u8>, i32), Fault> {
    let mut arguments = Arguments { address: arguments, count: 0 };
    let mut text = Vec::new();
    while let Some(percent) = rest.iter().position(|&byte| byte == b'%') {
        text.extend_from_slice(&rest[..percent]);
        rest = &rest[percent..];
        let length = convert(rest, &mut arguments, &mut text)?;
        rest = &rest[length..];
    }
    text.extend_from_slice(rest);
    Ok((text, arguments.count))
}

/// Appends the conversion that `format` starts with, and returns its length. One that is not valid is copied.
fn convert(format: &[u8], arguments: &mut Arguments, text: &mut Vec<u8>) -> Result<usize, Fault> {
    let mut rest = &format[1..];
    let flags = take(&mut rest, b"-+ #0");
    let width = number(&mut rest, arguments)?.unwrap_or(0);
    let precision = match rest.strip_prefix(b".") {
        Some(after) => {
            rest = after;
            number(&mut rest, arguments)?.unwrap_or(0)
        }
        None => -1,
    };
    let size = take(&mut rest, b"hlLzjtq");
    let conversion = rest.split_off_first().copied().unwrap_or(0);
    let length = format.len() - rest.len();

    let string;
    let (size, value): (&[u8], _) = match (conversion, size) {
        (b'd' | b'i' | b'o' | b'u' | b'x' | b'X', b"" | b"h" | b"hh") => {
            (size, Value::Int(i32::from_ne_bytes(arguments.next()?)))
        }
        // Kernels have the host's `long`, which on Windows has 32 bits.
        (b'd' | b'i' | b'o' | b'u' | b'x' | b'X', b"l") if size_of::<std::ffi::c_long>() == 4 => {
            (b"", Value::Int(i32::from_ne_bytes(arguments.next()?)))
        }
        (b'd' | b'i' | b'o' | b'u' | b'x' | b'X', _) => (b"ll", Value::Long(i64::from_ne_bytes(arguments.next()?))),
        (b'c', _) => (b"", Value::Int(i32::from_ne_bytes(arguments.next()?))),
        (b'p', _) => (b"", Value::Long(i64::from_ne_bytes(arguments.next()?))),
        (b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G', _) => {
            (b"", Value::Double(f64::from_ne_bytes(arguments.next()?)))
        }
        (b's', _) => {
            string = match u64::from_ne_bytes(arguments.next()?) {
                0 => c"(null)".to_owned(),
                address => {
                    CString::new(read_string(address, precision.try_into().unwrap_or(usize::MAX))?).unwrap_or_default()
                }
            };
            (b"", Value::Text(&string))
        }
        _ => {
            text.extend_from_slice(if conversion == b'%' { b"%" } else { &format[..length] });
            return Ok(length);
        }
    };
    let specification = [b"%", flags, b"*.*", size, &[conversion, 0]].concat();
    let print = |buffer: &mut [u8]| {
        let (to, room, format) = (buffer.as_mut_ptr().cast(), buffer.len(), specification.as_ptr().cast());
        // SAFETY: the specification has one conversion, which takes two `int`s and a value of this type.
        let needed = unsafe {
            match value {
                Value::Int(value) => files::snprintf(to, room, format, width, precision, value),
                Value::Long(value) => files::snprintf(to, room, format, width, precision, value),
                Value::Double(value) => files::snprintf(to, room, format, width, precision, value),
                Value::Text(value) => files::snprintf(to, room, format, width, precision, value.as_ptr()),
            }
        };
        needed.max(0) as usize
    };
    let (start, needed) = (text.len(), print(&mut []));
    text.resize(start + needed + 1, 0);
    print(&mut text[start..]);
    text.pop();
    Ok(length)
}

fn take<'a>(rest: &mut &'a [u8], allowed: &[u8]) -> &'a [u8] {
    let (taken, after) = rest.split_at(rest.iter().take_while(|byte| allowed.contains(byte)).count());
    *rest = after;
    taken
}

/// A width or precision, written out or given as an argument.
fn number(rest: &mut &[u8], arguments: &mut Arguments) -> Result<Option<i32>, Fault> {
    if let Some(after) = rest.strip_prefix(b"*") {
        *rest = after;
        return Ok(Some(i32::from_ne_bytes(arguments.next()?).clamp(-WIDEST, WIDEST)));
    }
    let digits = take(rest, b"0123456789").iter().map(|digit| i32::from(digit - b'0'));
    Ok(digits.reduce(|number, digit| (number * 10 + digit).min(WIDEST)))
}

#[cfg(test)]
mod tests {
    fn format(format: &str, arguments: &[u64]) -> (String, i32) {
        let (text, count) = super::format(format.as_bytes(), arguments.as_ptr() as u64).unwrap();
        (String::from_utf8(text).unwrap(), count)
    }

    #[test]
    fn arguments_are_aligned_to_their_size() {
        let arguments = [7 | 0xffff_fffe << 32, 65, 2.5f64.to_bits(), 1 << 40, c"text".as_ptr() as u64, 0];
        let expected = "007 -2 A 2.50 10000000000 te  |(null) 100%";
        assert_eq!(format("%03d %hd %c %.2f %zx %-4.2s|%s 100%%", &arguments), (expected.to_owned(), 7));
    }

    #[test]
    fn stars_take_arguments() {
        assert_eq!(format("%*.*f", &[6 | 1 << 32, 0.25f64.to_bits()]), ("   0.2".to_owned(), 3));
    }

    #[test]
    fn invalid_conversions_are_copied() {
        assert_eq!(format("%n %5y %", &[]), ("%n %5y %".to_owned(), 0));
    }

    #[test]
    fn random_formats_are_harmless() {
        let mut random = fastrand::Rng::with_seed(1);
        let alphabet: Vec<_> = "%%%-+ #0159.*hlLzdiuxcpfegsn$'".chars().collect();
        for _ in 0..2000 {
            let text: String = (0..random.usize(..12)).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
            assert!(format(&text, &[0; 12]).1 as usize <= text.len());
        }
    }
}
