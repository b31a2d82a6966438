// A smart bin on an AI-Thinker ESP32-CAM, for Arduino. NOT compiled for or run on hardware.
//
// When the lid's switch closes, it takes a picture, and opens the flap for recyclables.

#include <WiFi.h>
#include <WiFiClientSecure.h>
#include <esp_camera.h>
#include <wastelens.h>

const char *WIFI_NAME = "...", *WIFI_PASSWORD = "...";
const char *SERVER = "wastelens.example", *KEY = "wl_...";
const uint16_t PORT = 8080;
const char *SERVER_CERTIFICATE = R"(-----BEGIN CERTIFICATE-----
...
-----END CERTIFICATE-----)";
const int LID_PIN = 13, FLAP_PIN = 14;
const uint32_t TIMEOUT_MS = 10000, HEARTBEAT_MS = 600000;

WiFiClientSecure tls;
wastelens_client client;
wastelens_answer answer;

bool openSocket(void *) { return tls.connect(SERVER, PORT, TIMEOUT_MS); }
void closeSocket(void *) { tls.stop(); }
void rest(void *, uint32_t milliseconds) { delay(milliseconds); }

bool writeAll(void *, const uint8_t *data, size_t size) {
  for (size_t sent; size; data += sent, size -= sent)
    if (!(sent = tls.write(data, size))) return false;
  return true;
}

size_t readSome(void *, uint8_t *data, size_t size) {
  for (uint32_t started = millis(); !tls.available(); delay(5))
    if (!tls.connected() || millis() - started > TIMEOUT_MS) return 0;
  return max(0, tls.read(data, size));
}

void startCamera() {
  camera_config_t camera = {};
  camera.pin_pwdn = 32, camera.pin_reset = -1, camera.pin_xclk = 0;
  camera.pin_sccb_sda = 26, camera.pin_sccb_scl = 27;
  camera.pin_d0 = 5, camera.pin_d1 = 18, camera.pin_d2 = 19, camera.pin_d3 = 21;
  camera.pin_d4 = 36, camera.pin_d5 = 39, camera.pin_d6 = 34, camera.pin_d7 = 35;
  camera.pin_vsync = 25, camera.pin_href = 23, camera.pin_pclk = 22;
  camera.xclk_freq_hz = 20000000;
  camera.pixel_format = PIXFORMAT_JPEG;
  camera.frame_size = FRAMESIZE_VGA;
  camera.jpeg_quality = 12;
  camera.fb_location = CAMERA_FB_IN_PSRAM;
  // By default the driver hands out the frame that it took after the last call, which shows the
  // last item. It takes the latest one only with two buffers or more.
  camera.grab_mode = CAMERA_GRAB_LATEST;
  camera.fb_count = 2;
  if (esp_camera_init(&camera) != ESP_OK) ESP.restart();
}

void setup() {
  pinMode(LID_PIN, INPUT_PULLUP);
  pinMode(FLAP_PIN, OUTPUT);
  startCamera();
  WiFi.begin(WIFI_NAME, WIFI_PASSWORD);
  while (WiFi.status() != WL_CONNECTED) delay(100);
  tls.setCACert(SERVER_CERTIFICATE);
  client.transport = {nullptr, openSocket, writeAll, readSome, closeSocket, rest};
  client.host = SERVER;
  client.key = KEY;
  client.boot_id = esp_random();  // which is random only once the radio is on
}

void sortItem() {
  delay(300);  // for the item to come to rest
  camera_fb_t *frame = esp_camera_fb_get();
  if (!frame) return;
  wastelens_status status = wastelens_detect(&client, frame->buf, frame->len, nullptr, &answer);
  esp_camera_fb_return(frame);
  bool recyclable = status == WASTELENS_OK && !answer.decision.hazard &&
                    strcmp(answer.decision.stream, "recyclable") == 0;
  digitalWrite(FLAP_PIN, recyclable);
  delay(1500);
  digitalWrite(FLAP_PIN, LOW);
}

void loop() {
  static uint32_t lastHeartbeat;
  if (digitalRead(LID_PIN) == LOW) {
    sortItem();
    while (digitalRead(LID_PIN) == LOW) delay(10);
  }
  if (millis() - lastHeartbeat > HEARTBEAT_MS) {
    wastelens_pulse pulse;
    wastelens_heartbeat(&client, nullptr, &pulse);
    lastHeartbeat = millis();
  }
}
