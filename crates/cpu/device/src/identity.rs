//! What programs tell the devices apart by.

/// The name of them all.
pub fn name() -> String {
    format!(
        "Warpline CPU ({})",
        warpline_system::machine::processor_name().unwrap_or_else(|| std::env::consts::ARCH.to_owned())
    )
}

/// A device's UUID, given how they all start.
pub fn uuid(prefix: &[u8], device: usize) -> [u8; 16] {
    let mut bytes = [0; 16];
    bytes[..prefix.len()].copy_from_slice(prefix);
    bytes[15] = device as u8;
    bytes
}

/// A made-up number for a device's PCI bus.
pub fn bus(device: usize) -> usize {
    device + 1
}

/// A device's place on that bus, as `domain:bus:device.function`.
pub fn place(device: usize) -> String {
    format!("0000:{:02X}:00.0", bus(device))
}

/// The bus of such a place.
pub fn bus_in(place: &str) -> Option<usize> {
    u8::from_str_radix(place.rsplit(':').nth(1)?, 16).ok().map(usize::from)
}
