fn main() {
    warpline_table::write_library();
}
