function(sidelight_add_peer_test name script)
  sidelight_add_script_test(peer ${name}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.sh ${CMAKE_CURRENT_SOURCE_DIR}/${script} $<TARGET_FILE:sidelight>)
endfunction()

sidelight_add_peer_test("metrics, folds and the probe are scikit-learn's" sklearn_peer.py)
sidelight_add_peer_test("exports give embed's features in timm, torchvision and ONNX Runtime" export_peer.py)
sidelight_add_peer_test("the lens gives its definition's features, in `embed` and in ONNX Runtime" lens_peer.py)
sidelight_add_peer_test("`fit` scores as scikit-learn does, and its maps and masks find the spots" fit_peer.py)
sidelight_add_peer_test("DINOv2's loss terms and gradients are PyTorch's" dinov2_peer.py)
sidelight_add_peer_test("TensorBoard reads the log of a resumed run" tensorboard_peer.py)
sidelight_add_peer_test("reports open cleanly in a browser, and names stay text" browser_peer.py)
sidelight_add_peer_test("the schema accepts every shipped manifest, and refuses mistakes" schema_peer.py)
sidelight_add_peer_test("on digits over CIFAR-10, the audit finds a contaminated side set's digits" audit_peer.py)
