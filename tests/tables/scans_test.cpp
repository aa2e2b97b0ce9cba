// Folders and tables of DICOM and NIfTI files, as rows.
#include <zlib.h>

#include <catch2/catch_test_macros.hpp>

#include <cstring>

#include "base/text.hpp"
#include "data/rows/row_files.hpp"
#include "data/tables/path_rows.hpp"
#include "data/tables/scans.hpp"
#include "formats/gzip_file.hpp"
#include "project.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

constexpr const char* capture_class = "1.2.840.10008.5.1.4.1.1.7";

std::string low_bytes(uint32_t number, size_t count) {
  return {reinterpret_cast<const char*>(&number), count};
}

std::string attribute(uint32_t group, uint32_t element, std::string value) {
  value.resize(value.size() + value.size() % 2);
  return low_bytes(group, 2) + low_bytes(element, 2) + low_bytes(value.size(), 4) + value;
}

/// Without a preamble. Each frame has the two 16-bit pixels 100 and 300.
std::string dicom_of(const std::string& patient, int frames = 1, const std::string& kind = capture_class,
                     const std::string& study = "") {
  std::string content =
      attribute(8, 0x16, kind) + attribute(0x10, 0x20, patient) + attribute(0x20, 0xd, study);
  if (frames == 0) {
    return content;
  }
  content += attribute(0x28, 4, "MONOCHROME2 ") + attribute(0x28, 8, std::to_string(frames)) +
             attribute(0x28, 0x10, low_bytes(1, 2)) + attribute(0x28, 0x11, low_bytes(2, 2)) +
             attribute(0x28, 0x100, low_bytes(16, 2)) + attribute(0x28, 0x1050, "300 ") +
             attribute(0x28, 0x1051, "2 ");
  std::string pixels;
  for (int frame = 0; frame < frames; ++frame) {
    pixels += low_bytes(100, 2) + low_bytes(300, 2);
  }
  return content + attribute(0x7fe0, 0x10, pixels);
}

/// Slices of 16 by 16 bytes. The first is blank, and the others count through `levels` values.
void write_volume(const Project& project, const std::string& name, int slices, int levels = 200) {
  std::string content(352 + 256, '\0');
  const std::array<int16_t, 4> lengths{3, 16, 16, static_cast<int16_t>(slices)};
  content.replace(0, 2, low_bytes(348, 2)).replace(344, 3, "n+1")[70] = 2;
  std::memcpy(&content[40], lengths.data(), sizeof lengths);
  for (int voxel = 0; voxel < 256 * (slices - 1); ++voxel) {
    content += static_cast<char>(voxel % levels);
  }
  project.write(name, "");
  gzFile stream = gzopen((project / name).c_str(), name.ends_with(".nii") ? "wT" : "w");
  gzwrite(stream, content.data(), content.size());
  gzclose(stream);
}

TEST_CASE("a folder of DICOM files gives each frame, with the patient as the group") {
  const Project project;
  project.write("scans/1.2.840.1", dicom_of("MRN-7"));
  project.write("scans/1.2.840.2", dicom_of("MRN-8", 2));
  project.write("scans/IM3", dicom_of("MRN-7"));
  project.write("scans/a.DCM", dicom_of("Anonymous ", 1, capture_class, "1.9"));
  project.write("scans/b.dcm", dicom_of(""));
  project.write("scans/DICOMDIR", dicom_of("", 0, "1.2.840.10008.1.3.10"));
  project.write("scans/outline.dcm", dicom_of("MRN-7", 1, "1.2.840.10008.5.1.4.1.1.66.4"));
  project.write("scans/report.dcm", dicom_of("MRN-7", 0, "1.2.840.10008.5.1.4.1.1.88.11"));
  project.write("scans/truncated.dcm", dicom_of("MRN-7", 0));
  project.write_images({"scans/cat.png.1"});

  const Rows rows = project.rows("path = 'scans'");
  CHECK(cells(rows, column::name) ==
        Names{"1.2.840.1", "1.2.840.2#0", "1.2.840.2#1", "IM3", "a.DCM", "b.dcm", "truncated.dcm"});
  CHECK(cells(rows, column::item) == Names{"", "0", "1", "", "", "", ""});
  CHECK(cells(rows, column::group) ==
        Names{"MRN-7", "MRN-8", "MRN-8", "MRN-7", "1.9", "b.dcm", "truncated.dcm"});
  CHECK_THAT(join(rows.notes), says("3 DICOM files such as DICOMDIR") && says("PatientID") && !says("MRN"));

  const Rows ungrouped = project.rows("path = 'scans'\ncolumns.group = ''");
  for (const std::string& name : ungrouped.table.names()) {
    CHECK_THAT(join(cells(ungrouped, name.c_str())), !says("MRN"));
  }
  CHECK(project.rows("path = 'scans/outline.dcm'").table.rows() == 1);
  CHECK_THAT(project.refusal("path = 'scans/report.dcm'"), says("report.dcm") && says("holds no image"));
}

TEST_CASE("tables name DICOM files, and join by the patient") {
  const Project project;
  project.write("scans/a.dcm", dicom_of("P1", 2));
  project.write("scans/b.dcm", dicom_of("P2"));
  project.write("files.csv", "path,label,key\nscans/b.dcm,ill,x\nscans/a.dcm,well,y\n");
  const Rows named = project.rows("path = 'files.csv'\ncolumns.id = 'key'");
  CHECK(cells(named, column::label) == Names{"ill", "well", "well"});
  CHECK(cells(named, column::group) == Names{"P2", "P1", "P1"});
  CHECK(cells(named, column::id) == Names{"x", "y#0", "y#1"});

  project.write("people.csv", "who,label\nP2,ill\nP1,well\n");
  CHECK(cells(project.rows("path = 'scans'\njoin = 'people.csv'\njoin_on = 'who'"), column::label) ==
        Names{"well", "well", "ill"});
}

TEST_CASE("a window turns measurements into pictures, and leaves photographs alone") {
  const Project project;
  project.write("scans/a.dcm", dicom_of("P1"));
  project.write_images({"scans/b.png"});
  const auto pixels = [&](const std::string& window, int64_t row) {
    return RowFiles(std::make_shared<Rows>(project.rows("path = 'scans'\n" + window)))
        .open(row)
        ->read({})
        .pixels;
  };
  CHECK(pixels("window = [150, 500]", 0) == std::vector<uint8_t>{102, 204});
  CHECK(pixels("window = 'file'", 0) == std::vector<uint8_t>{0, 255});
  CHECK(pixels("window = [1000, 10]", 1) == pixels("", 1));
  for (const std::string wrong : {"[40]", "[40, 0]", "'lung'"}) {
    CHECK_THAT(project.refusal("path = 'scans'\nwindow = " + wrong), says("data.main.window"));
  }
}

TEST_CASE("a folder of NIfTI volumes gives each slice, with the volume or its patient as the group") {
  const Project project;
  write_volume(project, "heads/a.nii", 2);
  write_volume(project, "heads/b.NII.GZ", 3);
  write_volume(project, "heads/b_seg.nii.gz", 3, 2);
  write_volume(project, "heads/other.gz", 3);
  const Rows rows = project.rows("path = 'heads'");
  CHECK(cells(rows, column::name) == Names{"a.nii#0", "a.nii#1", "b.NII.GZ#0", "b.NII.GZ#1", "b.NII.GZ#2"});
  CHECK(cells(rows, column::group) == Names{"a.nii", "a.nii", "b.NII.GZ", "b.NII.GZ", "b.NII.GZ"});

  project.write("labels.csv", "scan,label\nb,ill\na,well\n");
  CHECK(cells(project.rows("path = 'heads'\njoin = 'labels.csv'\njoin_on = 'scan'"), column::label) ==
        Names{"well", "well", "ill", "ill", "ill"});

  for (const char* name : {"patient1_a", "patient1_b", "patient2_a"}) {
    write_volume(project, fmt::format("hearts/{}.nii.gz", name), 2);
  }
  CHECK(cells(project.rows("path = 'hearts'"), column::group) ==
        Names{"patient1", "patient1", "patient1", "patient1", "patient2", "patient2"});
}

TEST_CASE("the first release's listing has no scans beside its pictures") {
  const Project project;
  project.write_images({"a.png", "b"});
  project.write("c", dicom_of("P1"));
  write_volume(project, "d.nii.gz", 2);
  Sheet sheet(list_path(project.path()));
  REQUIRE(sheet.size() == 4);
  leave_out_scans(sheet);
  CHECK(cells(sheet.rows(), column::path) == Names{"a.png", "b"});
}

TEST_CASE("a compressed volume is inflated once, however often it is opened") {
  const Project project;
  write_volume(project, "a.nii.gz", 2);
  const MappedBytes first = inflated_bytes(InputFile(project / "a.nii.gz"), 864);
  CHECK(inflated_bytes(InputFile(project / "a.nii.gz"), 864) == first);
  write_volume(project, "a.nii.gz", 2, 1);
  CHECK(first.get()[863] == 55);
  CHECK(inflated_bytes(InputFile(project / "a.nii.gz"), 864).get()[863] == 0);
}

}  // namespace
}  // namespace sidelight::testing
