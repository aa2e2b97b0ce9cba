// Shows that the sanitized library is the one in use. The image has a row less than its shape says.
#include "formats/bitmap.hpp"

int main() {
  const sidelight::Bitmap image{{8, 8, 1}, std::vector<uint8_t>(56)};
  sidelight::threshold(image, 0);
}
